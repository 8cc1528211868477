-- One chunk's calls, with only the columns that the patterns name.
CREATE OR REPLACE TABLE tool_calls AS
SELECT
    ${columns},
    situation AS _situation,
    sequence_number % frequency < new_calls AS _crosses_a_mark,
    triggers AS _triggers
FROM store.tool_calls
JOIN (
    SELECT thread AS known_thread, situation_key, situation, frequency
    FROM thread_situations
    SEMI JOIN (FROM threads WHERE chunk = ${chunk}) AS chunk USING (thread)
    LEFT JOIN situations USING (situation_key, root_key)
    LEFT JOIN frequencies USING (situation)
) AS known ON known_thread = thread AND situation_key = hash(project, model, mode, offers);

CREATE OR REPLACE VIEW moments AS
SELECT
    thread, sequence_number, turn_number, prompt_number,
    _situation AS situation, _crosses_a_mark AS crosses_a_mark, _triggers AS triggers
FROM memory.tool_calls
WHERE _triggers IS NOT NULL;
