-- Staged transcripts into the store. Leaves `touched`, the sessions that changed, and `fresh`, those among
-- them whose staged calls can be taken as they are.

CREATE OR REPLACE TEMP TABLE forgotten_up_to AS
SELECT session_id, max(up_to) AS up_to
FROM (SELECT session_id, ended_at, unnest([md5(session_id), md5(project), md5('')]) AS hash FROM staged_sessions)
JOIN forgotten USING (hash)
-- A ban by age or project takes whole sessions, as `forget` did.
WHERE kind = 'session' OR (kind <> 'event' AND ended_at <= up_to)
GROUP BY session_id;

CREATE OR REPLACE TEMP MACRO is_forgotten(id, session, happened_at) AS
id IN (SELECT hash FROM forgotten WHERE kind = 'event')
OR coalesce(happened_at <= (SELECT up_to FROM forgotten_up_to AS limits WHERE limits.session_id = session), false);

CREATE OR REPLACE TEMP TABLE wanted AS
SELECT staged.rowid AS row_id, event_id, session_id, stored.row_id AS replaces
FROM staged_hook_events AS staged
LEFT JOIN (
    SELECT rowid AS row_id, event_id, session_id AS owner, hash(received_at, payload) AS content
    FROM hook_events
    WHERE event_id IN (SELECT event_id FROM staged_hook_events)
) AS stored USING (event_id)
LEFT JOIN (SELECT session_id, seen_live FROM sessions) AS known USING (session_id)
LEFT JOIN (SELECT session_id, max(ended_at) AS ended_at FROM staged_sessions GROUP BY ALL) AS span USING (session_id)
WHERE NOT is_forgotten(event_id, staged.session_id, received_at)
    -- A turn that was stored half finished is replaced. Under another session, it is a fork's copy.
    AND (stored.row_id IS NULL OR (owner = session_id AND content <> hash(received_at, payload)))
-- Of a session and its fork, the one that a hook saw, or else the one that ended first, owns what they share.
QUALIFY row_number() OVER (PARTITION BY event_id ORDER BY known.seen_live IS NOT true, span.ended_at, staged.rowid) = 1;

DELETE FROM hook_events WHERE rowid IN (SELECT replaces FROM wanted);
INSERT INTO hook_events FROM staged_hook_events WHERE rowid IN (SELECT row_id FROM wanted);

CREATE OR REPLACE TEMP TABLE touched AS SELECT DISTINCT session_id FROM wanted;

CREATE OR REPLACE TEMP TABLE fresh AS
SELECT session_id FROM staged_sessions GROUP BY ALL HAVING count(*) = 1
EXCEPT SELECT session_id FROM sessions
EXCEPT SELECT session_id FROM staged_hook_events WHERE rowid NOT IN (SELECT row_id FROM wanted);

INSERT INTO sessions FROM staged_sessions WHERE session_id IN (FROM fresh);

MERGE INTO model_turns
USING (
    SELECT
        turn_id,
        first(session_id ORDER BY ended_at, staged.rowid) AS session_id,
        first(agent_id ORDER BY ended_at, staged.rowid) AS agent_id,
        any_value(message_id) AS message_id,
        any_value(model) AS model,
        max(input_tokens) AS input_tokens,
        max(output_tokens) AS output_tokens,
        max(cache_write_tokens) AS cache_write_tokens,
        max(cache_write_1h_tokens) AS cache_write_1h_tokens,
        max(cache_read_tokens) AS cache_read_tokens,
        min(responded_at) AS responded_at
    FROM staged_model_turns AS staged
    LEFT JOIN (
        SELECT session_id, max(ended_at) AS ended_at FROM staged_sessions GROUP BY ALL
    ) AS span USING (session_id)
    WHERE NOT is_forgotten(turn_id, staged.session_id, responded_at)
    GROUP BY turn_id
) AS new USING (turn_id)
WHEN MATCHED AND (
    new.input_tokens > model_turns.input_tokens OR new.output_tokens > model_turns.output_tokens
    OR new.cache_write_tokens > model_turns.cache_write_tokens OR new.cache_read_tokens > model_turns.cache_read_tokens
    OR new.cache_write_1h_tokens > coalesce(model_turns.cache_write_1h_tokens, -1)
) THEN UPDATE SET
    dollars = NULL,
    input_tokens = greatest(new.input_tokens, model_turns.input_tokens),
    output_tokens = greatest(new.output_tokens, model_turns.output_tokens),
    cache_write_tokens = greatest(new.cache_write_tokens, model_turns.cache_write_tokens),
    cache_write_1h_tokens = greatest(new.cache_write_1h_tokens, model_turns.cache_write_1h_tokens),
    cache_read_tokens = greatest(new.cache_read_tokens, model_turns.cache_read_tokens)
WHEN NOT MATCHED THEN INSERT BY NAME;

DELETE FROM imported_files WHERE path_hash IN (SELECT path_hash FROM staged_imported_files);
INSERT INTO imported_files FROM staged_imported_files;
