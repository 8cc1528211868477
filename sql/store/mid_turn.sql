-- Live sessions whose agent is still at work.
SELECT session_id
FROM moments
WHERE happened_at > now()::TIMESTAMP - INTERVAL 2 MINUTE AND session_id IN (SELECT session_id FROM session_states)
GROUP BY session_id
HAVING arg_max(moment, happened_at) <> 'stop';
