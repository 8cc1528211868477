-- The sessions to export, and each table without its free text.
CREATE TEMP TABLE exported AS SELECT session_id FROM sessions WHERE ${sessions};

CREATE TEMP MACRO label(project) AS ${label};

CREATE TEMP VIEW plain_sessions AS
SELECT session_id, host, label(project) AS project, started_at, ended_at, calls, prompts, seen_live FROM sessions;

CREATE TEMP VIEW plain_tool_calls AS
SELECT
    session_id, agent_id, thread, sequence_number, turn_number, prompt_number, tool_use_id, message_id, called_at,
    tool_name, actions, file_kind, changed_lines, outcome, failed, error_class, output_chars, duration_ms, host,
    model, mode, mode_switches, label(project) AS project, offers
FROM tool_calls;

CREATE TEMP VIEW plain_findings AS
SELECT * EXCLUDE (message, follow_up) REPLACE (label(project) AS project) FROM findings;

CREATE TEMP VIEW plain_baseline_findings AS
SELECT * EXCLUDE (message) REPLACE (label(project) AS project) FROM baseline_findings;

CREATE TEMP VIEW plain_model_turns AS FROM model_turns;

CREATE TEMP VIEW plain_pattern_runs AS FROM pattern_runs;
