CREATE TABLE marks (
    session_id VARCHAR,
    agent_id VARCHAR,
    suggestion_type VARCHAR,
    suggested_at TIMESTAMP,
    is_wrong BOOLEAN,
    note VARCHAR,
    marked_at TIMESTAMP
);
COMMENT ON TABLE marks IS 'One row each time the person called a suggestion wrong, or took that back';
COMMENT ON COLUMN marks.session_id IS 'The host''s session id';
COMMENT ON COLUMN marks.agent_id IS 'The subagent; NULL for the main agent';
COMMENT ON COLUMN marks.suggestion_type IS 'The pattern''s id';
COMMENT ON COLUMN marks.suggested_at IS 'With the columns above, names a row of findings or baseline_findings';
COMMENT ON COLUMN marks.is_wrong IS 'False takes an earlier mark back';
COMMENT ON COLUMN marks.note IS 'Why, in the person''s words, redacted';
COMMENT ON COLUMN marks.marked_at IS 'When, UTC';

CREATE VIEW wrong_suggestions AS
SELECT
    session_id, agent_id, suggestion_type, suggested_at,
    arg_max_null(note, marked_at) AS note, max(marked_at) AS marked_at
FROM marks
GROUP BY ALL
HAVING arg_max(is_wrong, marks.marked_at);
COMMENT ON VIEW wrong_suggestions IS 'The suggestions that stand marked as wrong. Its columns are those of marks';
