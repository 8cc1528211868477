-- version = 2
-- summary = "One term searched three times, or one unchanged range read three times."
-- priority = 100
-- fresh_for = 0
-- advice = "insight"
-- message = """{% if is_search %}"{{ subject }}" was searched for {{ times }} times.
--     {% if is_same_call %} The result was the same each time, and still holds.
--     {% elif tools.semantic %} {{ tools.semantic }} looks across all files at once.
--     {% else %} One search from the project's root, with context lines, would cover them all.{% endif %}
--     {% else %}The same part of {{ subject }} was read {{ times }} times with no change between. The earlier result still holds.{% endif %}"""
-- instruction = "Search once from the project's root, with context lines, rather than folder by folder."
-- skip_unless = { at_least = "min_times", of = ["read", "search"], since = ["edit", "poll", "git", "test", "lint"] }
-- params = { min_times = 3 }

SELECT
    search_term IS NOT NULL AS is_search,
    coalesce(search_term, file) AS subject,
    count(DISTINCT turn_number) AS times,
    count(DISTINCT (input_hash, output_hash)) = 1 AS is_same_call
FROM (
    SELECT
        *,
        -- After an edit, a wait or a git command, the answer may be new.
        bool_or(list_has_any(actions, ['edit', 'format', 'poll', 'git'] || checks())) OVER in_order AS is_older,
        turns_ago NOT IN (lag(turns_ago, 1, -1) OVER in_order, lead(turns_ago, 1, -1) OVER in_order) AS is_alone
    FROM recent_tool_calls(12)
    WHERE prompts_ago = 0 AND contexts_ago = 0
    WINDOW in_order AS (ORDER BY calls_ago)
)
WHERE NOT is_older
    AND is_alone  -- a call that shares its turn costs no turn
    -- A search that could not run had to be made again. One that found nothing, with exit code 1, did run.
    AND (outcome = 'ok' OR trim(output) = 'Exit code 1')
    AND (search_term IS NOT NULL OR read_range IS NOT NULL)
    -- Logs and other files outside the project are being watched, not searched.
    AND NOT regexp_matches(concat(path, ' ', command), '\.(log|out|output)\b')
    -- No search from the root covers other folders or other revisions.
    AND (path IS NULL OR file IS NOT NULL OR read_range IS NOT NULL OR parse_filename(path) = parse_filename(project))
    AND NOT regexp_matches(coalesce(bare_command, ''), 'git grep .*\S (v?\d|HEAD|origin/|main|master)| [/~]\w| \.\./')
    -- A glob such as *.ts lists files; it looks for nothing in particular.
    AND NOT regexp_matches(coalesce(search_term, ''), '(^|/)\*+(\.[\w{},.]+)?$')
    -- Asking for the next page is no repeat.
    AND NOT (search_term IS NOT NULL AND json_exists(arguments, 'offset'))
GROUP BY is_search, subject, CASE WHEN search_term IS NULL THEN (read_range, output_hash) END
HAVING times >= $min_times AND subject IS NOT NULL AND min(turns_ago) <= 2
    AND (
        is_same_call OR NOT is_search
        -- Going from a wide search to the places that it found is no repeat, nor is asking for more detail.
        OR (
            count(DISTINCT coalesce(path, command, arguments ->> 'glob', '')) >= $min_times
            AND arg_min(command IS NOT NULL OR file IS NOT NULL OR json_exists(arguments, 'glob'), sequence_number)
            AND NOT regexp_matches(arg_min(arguments::VARCHAR, calls_ago), '[ "]-[a-z]*[ABC][ \d"]|[-"]context\b')
        )
    );

-- Followed when the repeat stops.
SELECT 1
FROM next_tool_calls(5)
HAVING count(*) = 5
    AND count(*) FILTER (coalesce(search_term, file) = hit.subject AND NOT did(actions, 'edit'))
        <= hit.is_search::INTEGER;
