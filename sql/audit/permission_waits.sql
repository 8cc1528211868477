-- summary = "Time that agents stood still until the person allowed a call."

WITH waits AS MATERIALIZED (
    SELECT
        project, host, session_id, thread, turn_number, called_at, waited_ms IS NOT NULL AS is_measured,
        CASE
            WHEN list_contains(tags, 'file_tool') AND list_contains(tags, 'edit') THEN 'edit'
            WHEN list_contains(tags, 'file_tool') AND list_contains(tags, 'read') THEN 'read'
            ELSE 'other'
        END AS kind,
        coalesce(parse_filename(path), steps[1].name, tool_name) AS subject,
        error_class IS NOT DISTINCT FROM 'user_declined' AS was_declined,
        coalesce(waited_ms, duration_ms) AS ms
    FROM tool_calls
    WHERE coalesce(waited_ms, duration_ms) >= if(waited_ms IS NULL, 5000, 1000) AND in_scope(project, called_at)
        -- A question or a plan waits for the person by design.
        AND NOT list_contains(tags, 'ask') AND NOT list_contains(tags, 'session')
        -- A transcript does not show the wait. But an edit or a read is instant, in a mode that may ask about it.
        AND (waited_ms IS NOT NULL OR (
            kind <> 'other' AND host <> 'pi'
            AND coalesce(permission_mode, 'default') IN ('default', 'plan', if(kind = 'read', 'acceptEdits', NULL))
        ))
),

turns AS (
    SELECT
        project, host, session_id, arg_max(kind, ms) AS kind, arg_max(subject, ms) AS subject,
        max(called_at) AS called_at, bool_or(was_declined) AS was_declined,
        -- A turn's calls wait together. After five minutes, the person was away rather than kept busy.
        max(ms) / 1000 AS seconds, least(seconds, 300) / 3600 AS hours
    FROM waits
    -- Behind a slow call of the same turn, it may only have been queued.
    WHERE is_measured OR (thread, turn_number) NOT IN (
        SELECT (thread, turn_number)
        FROM tool_calls SEMI JOIN waits USING (thread, turn_number)
        WHERE duration_ms >= 2500 AND NOT (list_contains(tags, 'file_tool') AND list_has_any(tags, ['edit', 'read']))
    )
    GROUP BY project, host, session_id, thread, turn_number
)

SELECT
    project,
    host,
    format('Agents wait for permission to {}', if(kind = 'other', 'run commands and tools', kind || ' files')) AS title,
    NULL AS dollars_at_stake,
    sum(hours) AS hours_at_stake,
    count(*) AS turns,
    arg_max(format('{:.0f} s of waiting for {}', seconds, subject), (seconds <= 300, seconds)) AS example,
    arg_max(session_id, (seconds <= 300, seconds)) AS session_id,
    arg_max(called_at, (seconds <= 300, seconds)) AS happened_at,
    CASE host || ' ' || kind
        WHEN 'claude edit' THEN 'Set "permissions": {"defaultMode": "acceptEdits"} in ~/.claude/settings.json.'
        WHEN 'claude read' THEN 'Run /add-dir FOLDER for what it reads outside the project.'
        WHEN 'claude other' THEN 'Run /fewer-permission-prompts, or allow the usual commands in /permissions.'
        WHEN 'gemini edit' THEN 'Set "general": {"defaultApprovalMode": "auto_edit"} in ~/.gemini/settings.json.'
        WHEN 'gemini other' THEN 'List the usual commands in "tools": {"allowed": [...]} in ~/.gemini/settings.json.'
        WHEN 'copilot edit' THEN 'Start it as `copilot --allow-tool=write`.'
        WHEN 'copilot read' THEN 'Start it as `copilot --add-dir FOLDER` for what it reads outside the project.'
        WHEN 'opencode edit' THEN 'Set "permission": {"edit": "allow"} in opencode.json.'
        ELSE if(
            host IN ('codex', 'copilot'), 'Choose what may run unasked in /permissions.',
            'When it asks about something that you always allow, answer for the future too.'
        )
    END AS fix,
    if(kind = 'edit', 'You review edits afterwards, in the diff.', 'What you allow runs unseen.') AS trade
FROM turns
GROUP BY project, host, kind
-- Where the person often says no, the question earns its time.
HAVING count(*) >= 3 AND count(*) FILTER (was_declined) * 5 < count(*);
