-- What select.sql reads besides `tool_calls` and `signals`. They are filled for each choice.
CREATE TABLE turn_findings (suggestion_type VARCHAR, message VARCHAR);
CREATE TABLE notebook (section VARCHAR, line VARCHAR);
CREATE TABLE lesson_profile (topic VARCHAR, confidence BIGINT);
CREATE TABLE lessons (
    lesson_id VARCHAR, topic VARCHAR, angle VARCHAR, taught_at TIMESTAMP, feedback VARCHAR, feedback_at TIMESTAMP
);
