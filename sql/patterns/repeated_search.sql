-- version = 1
-- summary = "One term searched three times, or one unchanged range read three times."
-- priority = 100
-- fresh_for = 0
-- advice = "insight"
-- message = """{% if is_search %}"{{ subject }}" was searched for {{ times }} times.
--     {% if tools.semantic %} {{ tools.semantic }} looks across all files at once.
--     {% else %} One search from the project's root, with context lines, would cover them all.{% endif %}
--     {% else %}The same part of {{ subject }} was read {{ times }} times with no change between. The earlier result still holds.{% endif %}"""
-- instruction = "Search once from the project's root, with context lines, rather than folder by folder."
-- skip_unless = { at_least = "min_times", of = ["read", "search"], since = ["edit", "poll", "test", "lint"] }
-- params = { min_times = 3 }

SELECT
    search_term IS NOT NULL AS is_search,
    coalesce(search_term, file) AS subject,
    count(DISTINCT turn_number) AS times
FROM (
    SELECT
        *,
        -- After an edit, a wait or a change of branch, the answer may be new. After a compaction it is forgotten.
        bool_or(
            list_has_any(actions, ['edit', 'format', 'poll']) OR is_check(actions)
            OR coalesce(regexp_matches(bare_command, 'git (checkout|switch|stash|pull|merge|rebase|reset)'), false)
        ) OVER (ORDER BY calls_ago)
        OR count_if(did(tags, 'compacted')) OVER (ORDER BY calls_ago) > did(tags, 'compacted')::INTEGER AS is_older
    FROM recent_tool_calls(20)
    WHERE prompts_ago = 0
)
WHERE NOT is_older
    -- A search that could not run had to be made again. One that found nothing, with exit code 1, did run.
    AND (outcome = 'ok' OR trim(output) = 'Exit code 1')
    AND (search_term IS NOT NULL OR read_range IS NOT NULL)
    -- Logs and other files outside the project are being watched, not searched.
    AND NOT regexp_matches(concat(path, ' ', command), '\.(log|out|output)\b')
    -- No search from the root covers other folders or other revisions.
    AND (path IS NULL OR file IS NOT NULL OR read_range IS NOT NULL OR parse_filename(path) = parse_filename(project))
    AND NOT regexp_matches(coalesce(bare_command, ''), 'git grep .*\S (v?\d|HEAD|origin/|main|master)| [/~]\w| \.\./')
    -- A glob such as *.ts lists files; it looks for nothing in particular.
    AND NOT regexp_matches(coalesce(search_term, ''), '(^|/)\*+(\.[\w{},]+)?$')
    -- Asking for the next page is no repeat.
    AND NOT (search_term IS NOT NULL AND json_exists(arguments, 'offset'))
GROUP BY is_search, subject, CASE WHEN search_term IS NULL THEN (read_range, output_hash) END
HAVING times >= $min_times AND subject IS NOT NULL AND min(turns_ago) <= 2
    -- The latest search asked for context lines already.
    AND NOT regexp_matches(arg_min(arguments::VARCHAR, calls_ago), '[ "]-[a-z]*[ABC][ \d"]|[-"]context\b');

-- Followed when the repeat stops.
SELECT 1
FROM next_tool_calls(5)
HAVING count(*) = 5
    AND count(*) FILTER (coalesce(search_term, file) = hit.subject AND NOT did(actions, 'edit'))
        <= hit.is_search::INTEGER;
