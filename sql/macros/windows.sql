-- The calls of this thread around the moment, live and in bulk. `anchor` says where the moment is.

-- A window is joined to the calls in its buckets. Over history each call is a bucket: joining on the thread alone is
-- a hundred times slower on long sessions. Live there is one moment and one bucket, which needs no hash table.
CREATE TEMP MACRO _bucket(call_number) AS call_number;

CREATE TEMP MACRO recent_tool_calls(n) AS TABLE
SELECT
    tool_calls.*,
    wanted._call - tool_calls.sequence_number AS calls_ago,
    wanted._turn - tool_calls.turn_number AS turns_ago,
    wanted._prompt - tool_calls.prompt_number AS prompts_ago,
    wanted._context - tool_calls.context_number AS contexts_ago
FROM (
    SELECT *, unnest(range(_bucket(_oldest), _bucket(_call) + 1)) AS _each
    FROM (SELECT *, greatest(_call - n + 1, _first_call) AS _oldest FROM anchor)
) AS wanted, tool_calls
WHERE tool_calls.thread = wanted._thread AND _bucket(tool_calls.sequence_number) = wanted._each
    AND tool_calls.sequence_number BETWEEN wanted._oldest AND wanted._call;

CREATE TEMP MACRO thread_calls() AS TABLE
FROM recent_tool_calls(1000000000);

-- The calls after the last one with any of these tags; with no such call, all of them.
CREATE TEMP MACRO calls_since(wanted_tags) AS TABLE
FROM recent_tool_calls((
    SELECT any_value(_call) - coalesce(max(tagged.sequence_number), 0)
    FROM anchor
    LEFT JOIN (SELECT thread, sequence_number FROM tool_calls WHERE list_has_any(tags, wanted_tags)) AS tagged
        ON tagged.thread = _thread AND tagged.sequence_number <= _call
));

CREATE TEMP MACRO next_tool_calls(n) AS TABLE
SELECT
    tool_calls.*,
    tool_calls.sequence_number - wanted._call AS calls_later,
    tool_calls.turn_number - wanted._turn AS turns_later
FROM (SELECT *, unnest(range(_call + 1, _call + n + 1)) AS _each FROM anchor) AS wanted
JOIN tool_calls ON tool_calls.thread = wanted._thread AND tool_calls.sequence_number = wanted._each;

-- Up to the next compaction, or the end.
CREATE TEMP MACRO later_calls() AS TABLE
FROM next_tool_calls((
    SELECT coalesce(max(sequence_number) - any_value(_call), 0)
    FROM anchor JOIN tool_calls ON thread = _thread AND context_number = _context
));
