-- Given `gone`, the sessions to forget: what else must go, since it drew on what they had learnt.
CREATE TEMP TABLE gone_projects AS
SELECT project, min(called_at) AS since FROM tool_calls WHERE session_id IN (FROM gone) GROUP BY project;

CREATE TEMP TABLE neighbours AS
SELECT DISTINCT session_id
FROM (
    SELECT session_id, project, called_at AS happened_at FROM tool_calls
    UNION ALL SELECT session_id, project, happened_at FROM moments
)
JOIN gone_projects USING (project)
WHERE happened_at >= since;

-- Of JSON, only the values count.
CREATE TEMP MACRO words_in(text) AS
list_distinct(regexp_extract_all(regexp_replace(lower(text), '"\w+":|\\[nrt]', ' ', 'g'), '[\pL\pN]{2,}'));

-- The words that a project's memory has only from them.
CREATE TEMP TABLE gone_words AS
SELECT project, list(word) AS words
FROM (
    SELECT project, word
    FROM (SELECT *, unnest(words_in(content)) AS word FROM memories SEMI JOIN gone_projects USING (project))
    GROUP BY ALL
    HAVING bool_and(session_id IN (FROM gone))
)
GROUP BY project;

-- Such a finding stays, without its text. A user's pattern may have quoted a memory file that has changed since.
CREATE TEMP TABLE quoting AS
SELECT findings.rowid AS row_id, session_id, suggestion_type
FROM findings JOIN gone_projects USING (project) LEFT JOIN gone_words USING (project)
WHERE session_id NOT IN (FROM gone) AND suggested_at >= since
    AND NOT list_contains(getvariable('patterns_without_memory')::VARCHAR[], suggestion_type)
    AND (
        NOT list_contains(getvariable('built_in_patterns')::VARCHAR[], suggestion_type)
        OR list_has_any(words, words_in(concat_ws(' ', message, follow_up ->> 'hit')))
    );

CREATE TEMP VIEW kept_findings AS
SELECT * REPLACE (
    if(rowid IN (SELECT row_id FROM quoting), '', message) AS message,
    if(rowid IN (SELECT row_id FROM quoting), NULL, follow_up) AS follow_up
)
FROM findings;

CREATE TEMP VIEW kept_baseline_sessions AS FROM baseline_sessions WHERE session_id NOT IN (FROM neighbours);
CREATE TEMP VIEW kept_baseline_findings AS FROM baseline_findings WHERE session_id NOT IN (FROM neighbours);
CREATE TEMP VIEW kept_pattern_hits AS FROM pattern_hits WHERE session_id NOT IN (FROM neighbours);

CREATE TEMP VIEW kept_journal_offsets AS
FROM journal_offsets WHERE NOT list_contains(getvariable('gone_journals')::VARCHAR[], journal);

CREATE TEMP VIEW kept_lessons AS
FROM lessons WHERE NOT list_contains(getvariable('gone_lessons')::VARCHAR[], lesson_id);

CREATE TEMP VIEW kept_projects AS
FROM projects
WHERE project IN (
    SELECT project FROM sessions WHERE session_id NOT IN (FROM gone)
    UNION SELECT project FROM tool_calls WHERE session_id NOT IN (FROM gone)
    UNION SELECT project FROM moments WHERE session_id NOT IN (FROM gone)
);

-- A fork's transcript holds copies of events under another session, so they are banned by their own ids.
CREATE TEMP VIEW kept_forgotten AS
FROM forgotten
UNION ALL SELECT kind, md5(name), up_to, cuts_sessions FROM bans
UNION ALL SELECT 'event', event_id, NULL, NULL FROM hook_events WHERE origin = 'import' AND session_id IN (FROM gone)
UNION ALL SELECT 'event', turn_id, NULL, NULL FROM model_turns WHERE session_id IN (FROM gone);
