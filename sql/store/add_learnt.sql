-- A session that went on, or was forgotten, while it was being read is left for the next time.
DELETE FROM read_sessions WHERE (session_id, ended_at) NOT IN (SELECT session_id, ended_at FROM sessions);

DELETE FROM memories
WHERE session_id IN (SELECT session_id FROM read_sessions)
    AND (session_id, digest) NOT IN (SELECT session_id, unnest(kept) FROM read_sessions);
INSERT INTO memories FROM new_memories SEMI JOIN read_sessions USING (session_id);

UPDATE sessions SET memories = read_sessions.memories
FROM read_sessions
WHERE sessions.session_id = read_sessions.session_id;

UPDATE findings
SET followed = verdicts.followed,
    turns_at_stake = verdicts.turns_at_stake,
    tokens_at_stake = verdicts.tokens_at_stake,
    dollars_at_stake = verdicts.dollars_at_stake
FROM verdicts
WHERE findings.session_id = verdicts.session_id
    AND (findings.agent_id, findings.suggestion_type, findings.status, findings.suggested_at)
        IS NOT DISTINCT FROM (verdicts.agent_id, verdicts.suggestion_type, verdicts.status, verdicts.suggested_at);
