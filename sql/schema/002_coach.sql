CREATE TABLE findings (
    suggestion_type VARCHAR,
    pattern_version BIGINT,
    session_id VARCHAR,
    agent_id VARCHAR,
    sequence_number BIGINT,
    tool_use_id VARCHAR,
    message VARCHAR,
    followed BOOLEAN,
    model VARCHAR,
    project VARCHAR,
    suggested_at TIMESTAMP,
    host VARCHAR,
    status VARCHAR,
    holdout DOUBLE,
    follow_up JSON
);
COMMENT ON TABLE findings IS 'Everything that the live coach found, said or not';
COMMENT ON COLUMN findings.suggestion_type IS 'The pattern''s id';
COMMENT ON COLUMN findings.pattern_version IS 'The pattern''s version';
COMMENT ON COLUMN findings.session_id IS 'The host''s session id';
COMMENT ON COLUMN findings.agent_id IS 'The subagent; NULL for the main agent';
COMMENT ON COLUMN findings.sequence_number IS 'The call after which it was found';
COMMENT ON COLUMN findings.tool_use_id IS 'That call''s id';
COMMENT ON COLUMN findings.message IS 'The line of advice';
COMMENT ON COLUMN findings.followed IS 'Whether the advised thing happened; NULL until known';
COMMENT ON COLUMN findings.model IS 'The model''s name';
COMMENT ON COLUMN findings.project IS 'The project''s main checkout';
COMMENT ON COLUMN findings.suggested_at IS 'When it was found, UTC';
COMMENT ON COLUMN findings.host IS 'claude, codex or gemini';
COMMENT ON COLUMN findings.status IS 'delivered, withheld (by the holdout) or trial';
COMMENT ON COLUMN findings.holdout IS 'The share that was being withheld at the time';
COMMENT ON COLUMN findings.follow_up IS 'The follow query and the hit, as they were then';

CREATE VIEW coach_suggestions AS
SELECT
    suggestion_type, pattern_version, session_id, agent_id, sequence_number, tool_use_id, message,
    followed, model, project, suggested_at, host
FROM findings
WHERE status = 'delivered';
COMMENT ON VIEW coach_suggestions IS 'Advice that reached an agent. Its columns are those of findings';

CREATE VIEW silent_findings AS
SELECT
    suggestion_type, pattern_version, session_id, agent_id, sequence_number, tool_use_id, message,
    followed, model, project, suggested_at, host, status
FROM findings
WHERE status <> 'delivered';
COMMENT ON VIEW silent_findings IS 'Withheld and trial findings, which no agent saw. Its columns are those of findings';

CREATE TABLE pattern_runs (
    session_id VARCHAR,
    suggestion_type VARCHAR,
    ran_at TIMESTAMP,
    elapsed_ms DOUBLE,
    failed BOOLEAN
);
COMMENT ON TABLE pattern_runs IS 'The live coach''s own cost: one row each time a pattern ran';
COMMENT ON COLUMN pattern_runs.session_id IS 'The host''s session id';
COMMENT ON COLUMN pattern_runs.suggestion_type IS 'The pattern''s id';
COMMENT ON COLUMN pattern_runs.ran_at IS 'When, UTC';
COMMENT ON COLUMN pattern_runs.elapsed_ms IS 'How long it took';
COMMENT ON COLUMN pattern_runs.failed IS 'Whether it raised an error';

CREATE TABLE baseline_findings (
    suggestion_type VARCHAR,
    pattern_version BIGINT,
    session_id VARCHAR,
    agent_id VARCHAR,
    sequence_number BIGINT,
    tool_use_id VARCHAR,
    message VARCHAR,
    followed BOOLEAN,
    model VARCHAR,
    project VARCHAR,
    suggested_at TIMESTAMP,
    host VARCHAR
);
COMMENT ON TABLE baseline_findings IS 'What the coach would have said in uncoached sessions: the source of base rates';
COMMENT ON COLUMN baseline_findings.suggestion_type IS 'The pattern''s id';
COMMENT ON COLUMN baseline_findings.pattern_version IS 'The pattern''s version';
COMMENT ON COLUMN baseline_findings.session_id IS 'The host''s session id';
COMMENT ON COLUMN baseline_findings.agent_id IS 'The subagent; NULL for the main agent';
COMMENT ON COLUMN baseline_findings.sequence_number IS 'The call after which it was found';
COMMENT ON COLUMN baseline_findings.tool_use_id IS 'That call''s id';
COMMENT ON COLUMN baseline_findings.message IS 'The line of advice';
COMMENT ON COLUMN baseline_findings.followed IS 'Whether the advised thing happened; NULL until known';
COMMENT ON COLUMN baseline_findings.model IS 'The model''s name';
COMMENT ON COLUMN baseline_findings.project IS 'The project''s main checkout';
COMMENT ON COLUMN baseline_findings.suggested_at IS 'When it was found, UTC';
COMMENT ON COLUMN baseline_findings.host IS 'claude, codex or gemini';

CREATE TABLE baseline_sessions (
    session_id VARCHAR,
    setup VARCHAR
);
COMMENT ON TABLE baseline_sessions IS 'The sessions that baseline_findings is up to date for';
COMMENT ON COLUMN baseline_sessions.session_id IS 'The host''s session id';
COMMENT ON COLUMN baseline_sessions.setup IS 'Names the patterns and settings that were used';

CREATE TABLE session_checks (
    session_id VARCHAR,
    project VARCHAR,
    learned_at TIMESTAMP,
    action VARCHAR,
    name VARCHAR,
    command VARCHAR,
    partial BOOLEAN
);
COMMENT ON TABLE session_checks IS 'The checks that each session ran, for later sessions of its project';
COMMENT ON COLUMN session_checks.session_id IS 'The host''s session id';
COMMENT ON COLUMN session_checks.project IS 'The project''s main checkout';
COMMENT ON COLUMN session_checks.learned_at IS 'When it happened, UTC';
COMMENT ON COLUMN session_checks.action IS 'test, lint, build, format or check; commit marks a session that committed';
COMMENT ON COLUMN session_checks.name IS 'The program and its subcommand or task';
COMMENT ON COLUMN session_checks.command IS 'The plainest way in which it had been run so far';
COMMENT ON COLUMN session_checks.partial IS 'Whether that named a path or a filter';

CREATE TABLE session_fixes (
    session_id VARCHAR,
    project VARCHAR,
    learned_at TIMESTAMP,
    error_signature VARCHAR,
    failed_command VARCHAR,
    fix VARCHAR
);
COMMENT ON TABLE session_fixes IS 'Errors that each session provably cleared, for later sessions of its project';
COMMENT ON COLUMN session_fixes.session_id IS 'The host''s session id';
COMMENT ON COLUMN session_fixes.project IS 'The project''s main checkout';
COMMENT ON COLUMN session_fixes.learned_at IS 'When it happened, UTC';
COMMENT ON COLUMN session_fixes.error_signature IS 'The error';
COMMENT ON COLUMN session_fixes.failed_command IS 'The command that failed, and later passed';
COMMENT ON COLUMN session_fixes.fix IS 'What was run to get there';
