-- Proof of a fix: a command failed, one or two steps that touched no source followed, and it then passed.
WITH calls AS (
    SELECT
        session_id, project, thread, sequence_number, turn_number, called_at, outcome, failed, error_signature,
        bare_command, steps, actions,
        count(*) FILTER (list_contains(actions, 'edit') AND outcome = 'ok') OVER (PARTITION BY thread ORDER BY sequence_number) AS edits_so_far,
        prompt_number
    FROM tool_calls
    WHERE list_has_any(actions, ['shell', 'edit']) AND project IS NOT NULL
),

failures AS (
    SELECT
        *,
        -- Of a chain, the last step that does real work is the one to see pass.
        list_filter(steps, lambda step: len(step.actions) = 0 OR NOT list_has_all(['read', 'search', 'list'], step.actions))[-1].text AS failed_command,
        unnest(range(sequence_number + 1, sequence_number + 9)) AS later_call
    FROM calls
    WHERE failed AND error_signature IS NOT NULL
        -- A failed assertion reads the same whatever its cause.
        AND NOT regexp_matches(error_signature, '(?i)assert|expect')
),

later_steps AS (
    SELECT
        failures.session_id, failures.project, failures.thread, failures.sequence_number AS failure,
        failures.error_signature, failures.failed_command,
        [step.text FOR step IN failures.steps] AS tried,
        later.called_at, later.outcome = 'ok' AND NOT later.failed AS passed,
        later.error_signature IS NOT DISTINCT FROM failures.error_signature AS same_error,
        later.sequence_number * 100 + generate_subscripts(later.steps, 1) AS position,
        unnest(later.steps) AS step
    FROM failures
    JOIN calls AS later ON later.thread = failures.thread AND later.sequence_number = failures.later_call
    WHERE later.turn_number > failures.turn_number
        -- With an edit or a word from the person between, either could have been the cure.
        AND later.edits_so_far = failures.edits_so_far
        AND later.prompt_number = failures.prompt_number
),

marked AS (
    SELECT
        *,
        min(position) FILTER (passed AND (step.text = failed_command OR is_wrapped)) OVER failure AS cleared_at,
        max(position) FILTER (same_error) OVER failure AS still_failing_at
    -- The remedy can also be a prefix: `uv run pytest` where `pytest` failed.
    FROM (SELECT *, ends_with(step.text, ' ' || failed_command) AND NOT starts_with(step.text, 'cd ') AS is_wrapped FROM later_steps)
    WINDOW failure AS (PARTITION BY thread, failure)
)

SELECT
    session_id,
    project,
    max(called_at) FILTER (position = cleared_at) AS learned_at,
    error_signature,
    failed_command,
    string_agg(step.text, ' && ' ORDER BY position) FILTER (is_remedy) AS fix
FROM (
    SELECT
        *,
        (position = cleared_at AND is_wrapped) OR (
            position < cleared_at AND position > coalesce(still_failing_at, 0) AND passed
            AND NOT list_contains(tried, step.text)
            AND NOT list_has_any(step.actions, ['read', 'search', 'list', 'poll', 'test', 'lint'])
            AND NOT regexp_matches(step.name, '^(git (diff|log|show|branch)|gh )')
        ) AS is_remedy
    FROM marked
    WHERE cleared_at IS NOT NULL
)
GROUP BY session_id, project, thread, failure, error_signature, failed_command
HAVING count(*) FILTER (is_remedy) BETWEEN 1 AND 2
    AND length(fix) <= 90
    AND NOT regexp_matches(fix, ' -c | -e |--version|--help')  -- a probe, not a remedy
    -- What destroyed something, or suited one branch or process, is not to be passed on.
    AND NOT regexp_matches(fix, '(^|&& )(sudo |rm |kill|pkill|git (add|commit|stash|reset|checkout|clean|restore|push))|\[redacted\]|\n')
