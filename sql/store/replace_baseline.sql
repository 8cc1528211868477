-- A session that went on during the backtest stays stale, and one that was forgotten stays gone.
DELETE FROM renewed WHERE (session_id, ended_at) NOT IN (SELECT session_id, ended_at FROM sessions);

-- A version that is no longer on disk cannot be backtested again. Its rows stay if it ever spoke.
DELETE FROM baseline_findings
WHERE session_id IN (SELECT session_id FROM renewed WHERE is_paced) AND (
    (suggestion_type, pattern_version) IN (FROM versions)
    OR (suggestion_type, pattern_version) NOT IN (SELECT suggestion_type, pattern_version FROM findings)
);
INSERT INTO baseline_findings FROM found SEMI JOIN renewed USING (session_id);

DELETE FROM pattern_hits
WHERE session_id IN (SELECT session_id FROM renewed)
    AND (session_id, part) NOT IN (SELECT session_id, unnest(reused) FROM renewed);
INSERT INTO pattern_hits FROM new_hits SEMI JOIN renewed USING (session_id);

DELETE FROM baseline_sessions WHERE session_id IN (SELECT session_id FROM renewed);
INSERT INTO baseline_sessions SELECT session_id, setup, parts FROM renewed;
