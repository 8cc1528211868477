-- Sessions that changed project are read by its memory files, and the others there now recall more, or less.
DELETE FROM memories WHERE session_id IN (SELECT session_id FROM moves);
DELETE FROM session_states WHERE session_id IN (SELECT session_id FROM moves);
UPDATE sessions SET memories = NULL WHERE session_id IN (SELECT session_id FROM moves);

DELETE FROM baseline_sessions
WHERE session_id IN (SELECT session_id FROM sessions WHERE project IN (SELECT unnest([old, new]) FROM moves));
