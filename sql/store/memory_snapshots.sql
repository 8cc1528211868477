-- What the live coach needs of each memory in `snapshots`. It is small whatever the history's size.
WITH latest AS (
    SELECT project, digest, session_id
    FROM memories JOIN snapshots USING (project, digest)
    WHERE content IS NULL
    QUALIFY row_number() OVER (PARTITION BY project, digest ORDER BY learned_at DESC) <= sessions
),

kept AS (
    SELECT
        project,
        digest,
        json_group_array({'session_id': session_id, 'learned_at': learned_at, 'content': content}) AS content
    FROM memories SEMI JOIN latest USING (project, digest, session_id)
    GROUP BY ALL
)

SELECT project, digest, coalesce(content, '[]') FROM snapshots LEFT JOIN kept USING (project, digest);
