-- Staged transcripts into the store. Leaves `touched`, the sessions that changed, and `fresh`, those among
-- them whose staged calls can be taken as they are.

CREATE OR REPLACE TEMP TABLE forgotten_up_to AS
SELECT session_id, max(up_to) AS up_to
FROM (
    SELECT session_id, unnest([session_id, '']) AS name FROM staged_sessions
    UNION SELECT session_id, name FROM staged_places JOIN staged_names USING (project)
)
JOIN (SELECT session_id, min(started_at) AS started_at, max(ended_at) AS ended_at FROM staged_sessions GROUP BY ALL)
    USING (session_id)
JOIN forgotten ON hash = md5(name) AND kind <> 'event'
-- A ban by age takes whole sessions, as `forget` did.
WHERE ended_at <= up_to OR (started_at <= up_to AND (kind = 'session' OR cuts_sessions))
GROUP BY session_id;

-- A fork's transcript holds copies of these under another session, so they are banned by their own ids.
INSERT INTO forgotten (kind, hash)
SELECT 'event', event_id FROM staged_hook_events JOIN forgotten_up_to USING (session_id) WHERE received_at <= up_to
UNION
SELECT 'event', turn_id FROM staged_model_turns JOIN forgotten_up_to USING (session_id) WHERE responded_at <= up_to
EXCEPT SELECT kind, hash FROM forgotten
EXCEPT SELECT 'event', event_id FROM hook_events WHERE event_id IN (SELECT event_id FROM staged_hook_events)
EXCEPT SELECT 'event', turn_id FROM model_turns WHERE turn_id IN (SELECT turn_id FROM staged_model_turns);

CREATE OR REPLACE TEMP MACRO is_forgotten(id, session, happened_at) AS
id IN (SELECT hash FROM forgotten WHERE kind = 'event')
OR coalesce(happened_at <= (SELECT up_to FROM forgotten_up_to AS limits WHERE limits.session_id = session), false);

CREATE OR REPLACE TEMP TABLE staged_threads AS
SELECT
    session_id,
    coalesce(agent_id, '') AS agent,
    min(received_at) AS first_at,
    max(received_at) AS last_at,
    arg_max(rowid, received_at) AS last_row
FROM staged_hook_events
GROUP BY ALL;

-- Where an earlier release read a transcript, this one's reading replaces it, for the time that this copy covers.
-- What it took for a session of its own may be a subagent, and what had no time it dated 1970.
CREATE OR REPLACE TEMP TABLE misread AS
WITH read_earlier AS (
    SELECT session_id FROM sessions
    EXCEPT SELECT session_id FROM imported_sessions WHERE reader = getvariable('reader')
)
SELECT session_id, agent, first_at, last_at FROM staged_threads SEMI JOIN read_earlier USING (session_id)
UNION ALL
SELECT agent, '', '-infinity'::TIMESTAMP, last_at FROM staged_threads WHERE agent IN (FROM read_earlier);

CREATE OR REPLACE TEMP TABLE dropped AS
SELECT stored.rowid AS row_id, stored.session_id
FROM hook_events AS stored
JOIN misread ON stored.session_id = misread.session_id AND coalesce(agent_id, '') = agent
WHERE origin = 'import' AND (received_at BETWEEN first_at AND last_at OR year(received_at) = 1970)
    AND (event_id, stored.session_id) NOT IN (SELECT (event_id, session_id) FROM staged_hook_events);

DELETE FROM hook_events WHERE rowid IN (SELECT row_id FROM dropped);

DELETE FROM model_turns USING misread
WHERE model_turns.session_id = misread.session_id AND coalesce(agent_id, '') = agent
    AND (responded_at BETWEEN first_at AND last_at OR year(responded_at) = 1970);

-- These turned out to be another session's subagents.
CREATE OR REPLACE TEMP TABLE emptied AS
SELECT session_id FROM dropped
EXCEPT SELECT session_id FROM hook_events WHERE session_id IN (SELECT session_id FROM dropped)
EXCEPT SELECT session_id FROM staged_sessions;

DELETE FROM model_turns WHERE session_id IN (FROM emptied);

CREATE OR REPLACE TEMP MACRO results_in(payload) AS
coalesce(json_array_length(payload, '$.tool_calls'), 0)
- len(list_filter(payload ->> '$.tool_calls[*].tool_response', LAMBDA result: result = getvariable('no_result')));

-- These are found first, so that the payloads of all other events are not read.
CREATE OR REPLACE TEMP TABLE stored_rows AS
SELECT rowid AS row_id
FROM hook_events
WHERE origin = 'import'
    AND (
        session_id IN (SELECT session_id FROM staged_threads) OR event_id IN (SELECT event_id FROM staged_hook_events)
    );

CREATE OR REPLACE TEMP TABLE stored_events AS
SELECT
    rowid AS row_id,
    event_id,
    session_id AS owner,
    coalesce(agent_id, '') AS agent,
    event_name,
    received_at AS stored_at,
    hash(received_at, payload) AS content,
    results_in(payload) AS results
FROM hook_events
WHERE rowid IN (FROM stored_rows);

-- An older or shorter copy ends before what is stored does. Its last event is timed as it was stored, since a
-- transcript without times is dated by its file. An earlier release may have stored more after the last call.
CREATE OR REPLACE TEMP TABLE behind AS
SELECT copy.session_id, copy.agent
FROM staged_threads AS copy
JOIN staged_hook_events AS last ON last.rowid = copy.last_row
LEFT JOIN stored_events AS twin ON twin.event_id = last.event_id AND twin.owner = copy.session_id
JOIN (
    SELECT owner, agent, max(stored_at) AS ended_at
    FROM stored_events
    WHERE event_name = 'PostToolBatch' OR owner NOT IN (SELECT session_id FROM misread)
    GROUP BY ALL
) AS thread ON thread.owner = copy.session_id AND thread.agent = copy.agent
WHERE results_in(last.payload) < twin.results
    OR if(copy.session_id IN (SELECT session_id FROM misread), last_at, coalesce(stored_at, last_at)) < ended_at;

CREATE OR REPLACE TEMP TABLE wanted AS
SELECT staged.rowid AS row_id, event_id, staged.session_id, stored.row_id AS replaces
FROM staged_hook_events AS staged
LEFT JOIN behind ON behind.session_id = staged.session_id AND behind.agent = coalesce(agent_id, '')
LEFT JOIN stored_events AS stored USING (event_id)
LEFT JOIN sessions AS known ON known.session_id = staged.session_id
LEFT JOIN (SELECT session_id AS id, max(ended_at) AS ended_at FROM staged_sessions GROUP BY ALL) AS span
    ON span.id = staged.session_id
WHERE NOT is_forgotten(event_id, staged.session_id, received_at)
    AND CASE
        WHEN stored.row_id IS NULL THEN true
        -- Under another session, it is a fork's copy.
        WHEN owner <> staged.session_id OR content = hash(received_at, payload) THEN false
        -- A turn that was stored half finished is replaced.
        ELSE behind.session_id IS NULL AND results_in(payload) >= results
    END
-- Of a session and its fork, the one that a hook saw, or else the one that ended first, owns what they share.
QUALIFY row_number() OVER (PARTITION BY event_id ORDER BY known.seen_live IS NOT true, span.ended_at, staged.rowid) = 1;

DELETE FROM hook_events WHERE rowid IN (SELECT replaces FROM wanted);
INSERT INTO hook_events FROM staged_hook_events WHERE rowid IN (SELECT row_id FROM wanted);

CREATE OR REPLACE TEMP TABLE touched AS
SELECT session_id FROM wanted UNION SELECT session_id FROM misread EXCEPT FROM emptied;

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
INSERT INTO imported_files SELECT * REPLACE (getvariable('reader') AS reader) FROM staged_imported_files;

DELETE FROM imported_sessions WHERE session_id IN (SELECT session_id FROM staged_sessions);
INSERT INTO imported_sessions
SELECT DISTINCT session_id, getvariable('reader')
FROM staged_sessions
WHERE session_id IN (FROM touched UNION SELECT session_id FROM sessions);
