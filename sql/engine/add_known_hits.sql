-- A session is paced again if it is new, or has gained or lost a hit. Its other hits then come from the store.
CREATE TABLE renewed AS
SELECT
    session_id,
    list_concat(reused, ran) AS parts,
    reused,
    reused IS NULL
    OR session_id IN (SELECT session_id FROM hits)
    OR session_id IN (SELECT session_id FROM store.pattern_hits ANTI JOIN known USING (session_id, part)) AS is_paced
FROM scope
LEFT JOIN (SELECT session_id, list(part) AS reused FROM known GROUP BY ALL) USING (session_id)
LEFT JOIN (SELECT session_id, list(part) AS ran FROM wanted GROUP BY ALL) USING (session_id);

INSERT INTO hits
FROM store.pattern_hits SEMI JOIN known USING (session_id, part)
WHERE session_id IN (SELECT session_id FROM renewed WHERE is_paced);
