-- summary = "Errors that a session provably cleared, and the steps that cleared them."
-- sessions = 300

-- Proof of a fix: a command failed, one or two steps that edited no file followed, that error was gone
-- the next time the command ran, and soon the command passed.
WITH calls AS (
    SELECT
        thread, sequence_number, turn_number, prompt_number, called_at,
        outcome = 'ok' AND NOT failed AS passed,
        error_signature,
        -- A tool that edits counts as one step.
        coalesce(steps, [{'actions': ['edit'], 'name': 'edit', 'text': '', 'piped': false, 'partial': false}]) AS steps,
        list_has_any(actions, ['edit', 'delegate']) AND outcome = 'ok' AS may_edit
    FROM tool_calls
    WHERE list_has_any(actions, ['shell', 'edit', 'delegate'])
),

failures AS (
    SELECT
        *,
        -- Of a chain, the last step that does real work is the one to see pass.
        [
            step.text FOR step IN steps
            IF step.actions = [] OR NOT list_has_all(['read', 'search', 'list'], step.actions)
        ][-1] AS failed_command,
        unnest(range(sequence_number + 1, sequence_number + 21)) AS later_call
    FROM calls
    WHERE error_signature IS NOT NULL
        AND steps[1].name <> 'edit'
        -- Assertions, summaries and knock-on errors read the same whatever their cause.
        AND NOT regexp_matches(
            error_signature,
            '(?i)assert|expect|test result|N (previous |tests? )?(error|fail|problem)|could not compile|aborting'
            || '|stopped on|(script|build|compilation|job|step) failed|exit(ed)? (with )?(code|status)'
            || '|elifecycle|make: \*'
        )
),

later_steps AS (
    SELECT
        failures.thread,
        failures.sequence_number AS failure,
        failures.error_signature,
        failures.failed_command,
        [step.text FOR step IN failures.steps] AS tried,
        later.called_at,
        later.passed,
        later.may_edit,
        later.error_signature IS NOT DISTINCT FROM failures.error_signature AS same_error,
        later.sequence_number * 100 + generate_subscripts(later.steps, 1) AS position,
        unnest(later.steps) AS step
    FROM failures
    JOIN calls AS later ON later.thread = failures.thread AND later.sequence_number = failures.later_call
    -- With a word from the person between, they may have fixed it themselves.
    WHERE later.turn_number > failures.turn_number AND later.prompt_number = failures.prompt_number
),

marked AS (
    SELECT
        *,
        min(position) FILTER (is_rerun AND NOT same_error) OVER attempt AS cleared_at,
        coalesce(max(position) FILTER (same_error) OVER attempt, 0) AS still_failing_at,
        min(called_at) FILTER (is_rerun AND passed) OVER attempt AS passed_at
    FROM (
        SELECT
            *,
            -- The remedy can also be a prefix: `uv run pytest` where `pytest` failed.
            ends_with(step.text, ' ' || failed_command) AND NOT starts_with(step.text, 'cd ') AS is_wrapped,
            step.text = failed_command OR is_wrapped AS is_rerun
        FROM later_steps
    )
    WINDOW attempt AS (PARTITION BY thread, failure)
),

remedies AS (
    SELECT
        *,
        (position = cleared_at AND is_wrapped) OR (
            position < cleared_at
            AND passed
            AND NOT list_contains(tried, step.text)
            AND NOT list_has_any(step.actions, ['read', 'search', 'list', 'poll', 'test', 'lint'])
            -- Formatters run between most attempts, and fix only complaints about format.
            AND (NOT did(step.actions, 'format') OR regexp_matches(error_signature, '(?i)format|fmt|prettier|style'))
            AND NOT regexp_matches(
                step.text, '^(git (diff|log|show|branch)|gh )| (-c|-e|list|show|--version|--help)( |$)'
            )
        ) AS is_remedy,
        -- Only what readies a checkout is passed on. Any other step may have destroyed or released something.
        (is_wrapped OR list_has_any(step.actions, ['install', 'build', 'format', 'prepare']))
        AND NOT regexp_matches(
            if(is_wrapped, replace(step.text, failed_command, ''), step.text),
            '(?i)(^|[^a-z])(sudo|force|reset|drop|flush|wipe|purge|prune|destroy|delete|remove|uninstall|fresh|refresh'
            || '|zero|down|rollback|undo|revert|renew|deploy|publish|push|prod|production|staging|skip|husky|insecure'
            || '|unauthorized|no.verify|break|redacted|update|accept|snapshots?)($|[^a-z])|\n'
        ) AS is_harmless
    FROM marked
    WHERE passed_at IS NOT NULL AND position > still_failing_at AND position <= cleared_at
)

SELECT
    passed_at AS learned_at,
    error_signature,
    failed_command,
    string_agg(step.text, ' && ' ORDER BY position) FILTER (is_remedy AND is_first) AS fix
FROM (
    SELECT *, position = min(position) OVER (PARTITION BY thread, failure, step.text, is_remedy) AS is_first
    FROM remedies
)
GROUP BY thread, failure, passed_at, error_signature, failed_command
HAVING count(*) FILTER (is_remedy AND is_first) BETWEEN 1 AND 2
    AND NOT bool_or(may_edit)
    AND length(fix) <= 90
    AND bool_and(is_harmless) FILTER (is_remedy);

-- Recalled: each fix once.
SELECT DISTINCT error_signature, failed_command, fix FROM remembered;
