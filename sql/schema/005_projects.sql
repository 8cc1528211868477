CREATE TABLE projects (
    project VARCHAR,
    name VARCHAR,
    repository VARCHAR,
    folders VARCHAR[]
);
COMMENT ON TABLE projects IS 'One row per project';
COMMENT ON COLUMN projects.project IS 'The folder that stands for all its clones and worktrees';
COMMENT ON COLUMN projects.name IS 'As given by `kibitzer projects rename`; project_name(project) always has one';
COMMENT ON COLUMN projects.repository IS 'Its remote, such as github.com/owner/name';
COMMENT ON COLUMN projects.folders IS 'Its clones and worktrees, deleted ones included';

ALTER TABLE sessions ADD COLUMN label VARCHAR;
COMMENT ON COLUMN sessions.label IS 'In an export: whose it is, as given by `export --label`';

ALTER TABLE imported_files ADD COLUMN reader VARCHAR;
COMMENT ON COLUMN imported_files.reader IS 'Names the code that read it; other code reads it again';

CREATE TABLE imported_sessions (
    session_id VARCHAR,
    reader VARCHAR
);
COMMENT ON TABLE imported_sessions IS 'The code that last read each session''s transcript';
COMMENT ON COLUMN imported_sessions.reader IS 'As in imported_files';

ALTER TABLE forgotten ADD COLUMN cuts_sessions BOOLEAN;
COMMENT ON COLUMN forgotten.cuts_sessions IS 'Whether it also covers the start of a session that went on past up_to';
-- 0.1.0 let a date ahead cover sessions that were yet to come.
UPDATE forgotten SET up_to = now() WHERE kind IN ('project', 'everything') AND up_to > now();

-- 0.1.0 made an empty session, dated 1970, of a file that was no transcript.
CREATE TEMP TABLE no_sessions AS
SELECT session_id FROM sessions WHERE year(ended_at) = 1970 AND calls = 0 AND prompts = 0 AND NOT seen_live;
DELETE FROM sessions WHERE session_id IN (FROM no_sessions);

-- Payloads take less than half the room with zstd, and a column's compression can only be set when it is created.
ALTER TABLE hook_events RENAME TO old_hook_events;
CREATE TABLE hook_events (
    session_id VARCHAR,
    agent_id VARCHAR,
    event_name VARCHAR,
    received_at TIMESTAMP,
    payload JSON USING COMPRESSION zstd,
    event_id VARCHAR,
    host VARCHAR,
    origin VARCHAR
);
INSERT INTO hook_events FROM old_hook_events WHERE (session_id IN (FROM no_sessions)) IS NOT true;
DROP TABLE old_hook_events;
DROP TABLE no_sessions;
COMMENT ON TABLE hook_events IS 'The record: every event, trimmed and redacted. Calls and sessions are derived from it';
COMMENT ON COLUMN hook_events.session_id IS 'The host''s session id';
COMMENT ON COLUMN hook_events.agent_id IS 'The subagent; NULL for the main agent';
COMMENT ON COLUMN hook_events.event_name IS 'Claude Code''s name for the event, whichever host sent it; or ModeChange';
COMMENT ON COLUMN hook_events.received_at IS 'When the hook ran, or the transcript''s time, UTC';
COMMENT ON COLUMN hook_events.payload IS 'What was kept of the event, and facts about the workspace at that time';
COMMENT ON COLUMN hook_events.event_id IS 'Unique among events';
COMMENT ON COLUMN hook_events.host IS 'The agent''s program, such as claude or codex';
COMMENT ON COLUMN hook_events.origin IS 'import, or how the hook was wired';
