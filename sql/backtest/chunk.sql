-- One chunk's calls, with only the columns that the patterns name, and its moments.
CREATE OR REPLACE TABLE tool_calls AS
SELECT ${columns} FROM store.tool_calls WHERE thread IN (SELECT thread FROM threads WHERE chunk = ${chunk});

CREATE OR REPLACE TABLE moments AS
SELECT
    thread, sequence_number, turn_number, prompt_number, triggers, new_calls, situation, frequency,
    calls.session_id, agent_id, tool_use_id, calls.model, calls.project, host, called_at AS suggested_at, calls.offers
FROM store.tool_calls AS calls
JOIN (FROM threads WHERE chunk = ${chunk}) AS chunk USING (thread)
JOIN situations
    ON (situations.project, situations.root, situations.model, situations.mode, situations.offers)
        IS NOT DISTINCT FROM (calls.project, chunk.root, calls.model, calls.mode, calls.offers)
JOIN frequencies USING (situation)
WHERE triggers IS NOT NULL;
