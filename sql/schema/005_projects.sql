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
DELETE FROM hook_events WHERE session_id IN (FROM no_sessions);
DELETE FROM sessions WHERE session_id IN (FROM no_sessions);
DROP TABLE no_sessions;
