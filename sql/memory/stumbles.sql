-- summary = "Calls that failed for reasons that are not the code's, each with the form that then worked."
-- sessions = 60

-- One row per stumble, with its `kind` and `subject`, and one row of kind 'worked' for the session:
--
--   kind      subject               word          remedy
--   program   python                python        .venv/bin/python, or '' if the command worked without it
--   module    python3               yaml          uv run python
--   flag      git show              --no-stat     the flag that took its place, or ''
--   task      npm run               typecheck     npm run check:types
--   hook      npm                   npm           pnpm, which the hook's refusal named
--   path      src/util.ts           src/util.ts   src/lib/util.ts
--   shell     glob, equals, ...                   '', since the brief knows what to say
WITH calls AS MATERIALIZED (
    SELECT
        thread, agent_id, sequence_number, turn_number, prompt_number, called_at, project, command, steps, file, output,
        outcome, error_class,
        outcome = 'ok' AND NOT failed AS passed,
        list_contains(tags, 'edit') AND list_contains(tags, 'file_tool') AS is_edit,
        -- A pipe or a `;` hides most of these behind exit code 0, so the output decides.
        coalesce(error_class IN ('not_permitted', 'file_not_found') OR regexp_matches(
            output,
            '(?i)not found|\(eval\):|zsh:|bash: |unknown |unrecognized |(illegal|invalid) (option|choice)'
            || '|no module named|unexpected argument|no such (option|command)|not recognized|missing script|no task'
            || '|no rule to|is not a |not defined: -|contain recipe|parsererror'
        ), false) AS complains
    FROM tool_calls
),

complaints AS MATERIALIZED (
    SELECT *, complaint.kind, complaint.word
    FROM (
        SELECT
            *,
            [
                found FOR found IN [
                    {'kind': 'path', 'word': if(command IS NULL AND error_class = 'file_not_found', file, '')},
                    {'kind': 'hook', 'word': if(outcome = 'denied' AND output ILIKE '%PreToolUse%', '?', '')},
                    {'kind': 'shell', 'word': CASE
                        WHEN regexp_matches(shell_says, '^no matches found: (-|\*|\S*[\[?])') THEN 'glob'
                        -- With `ls`, no match is an answer.
                        WHEN starts_with(shell_says, 'no matches found: ')
                            THEN if(regexp_matches(command, '\bls [^;|&\n]*\*'), '', 'glob')
                        WHEN regexp_matches(shell_says, '^=.* not found') THEN 'equals'
                        WHEN regexp_matches(shell_says, '^(unmatched|unexpected EOF)') AND contains(command, '`')
                            THEN 'backtick'
                        WHEN shell_says = 'read-only variable: status' THEN 'status'
                        WHEN regexp_matches(shell_says, '^(no such file or directory|command not found): \S+ \S')
                            AND regexp_matches(command, '(?m)(^|[;&|] )\$\w+ ') THEN 'split'
                        WHEN regexp_matches(output, 'token ''(&&|\|\|)'' is not a valid statement') THEN 'chain'
                        WHEN contains(output, 'Missing file specification after redirection') THEN 'heredoc'
                    END},
                    {'kind': 'program', 'word': concat(
                        regexp_extract(shell_says, '^(?:command not found|no such file or directory): (\S+)$', 1),
                        regexp_extract(
                            shell_says, '^(\S+): (?:(?:command )?not found|No such file or directory)$', 1
                        ),
                        regexp_extract(shell_says, '^\S+/(\S+): \S+: bad interpreter', 1),
                        regexp_extract(output, '''(\S+)'' is not recognized as', 1)
                    )},
                    -- A dotted name is a module of the project that has yet to be written.
                    {'kind': 'module', 'word': regexp_extract(output, '(?m): No module named ''?(\w+)''?$', 1)},
                    {'kind': 'flag', 'word': concat(
                        regexp_extract(
                            output,
                            '(?i)(?:(?:unknown|unrecognized|unexpected|invalid|no such) (?:flag|option|argument)s?:?'
                            || '|but not defined:|shorthand flag: \S+ in) [`''"]?(--?\w[\w-]*)',
                            1
                        ),
                        regexp_replace(
                            regexp_extract(output, '(?m)(?:illegal|invalid) option -- ''?(\w)''?$', 1), '^.', '-\0'
                        ),
                        regexp_extract(output, 'Unknown JSON field: "(\w+)"', 1)
                    )},
                    {'kind': 'task', 'word': concat(
                        regexp_extract(
                            output,
                            '(?i)(?:(?:unknown|unrecognized|no such) (?:sub)?command|missing script|script not found'
                            || '|no rule to make target|invalid choice|contain recipe|ERROR no task)'
                            || ':? [`''"]?(\w[\w:-]*)',
                            1
                        ),
                        regexp_extract(output, '(?:Command|Task|git:) [''"](\w[\w:-]*)[''"] (?:not found|is not a )', 1)
                    )}
                ] IF found.word <> ''
            ][1] AS complaint
        FROM (
            SELECT
                *,
                regexp_extract(
                    output, '(?m)^(?:\(eval\)|\S*\b(?:z|ba|da)?sh):(?: eval:)?(?: line)?(?: ?\d+:)? ([^\r\n]*)', 1
                ) AS shell_says
            FROM calls
            WHERE complains
        )
    )
    WHERE complaint IS NOT NULL
),

-- Each stumble's own call, and those of the next six turns, up to an edit or a word from the person.
nearby AS (
    SELECT
        stumble.thread, stumble.agent_id, stumble.sequence_number AS stumble, kind, word,
        regexp_replace(stumble.output, 'hook error: \[[^]]*\]', '') AS refusal,
        later.sequence_number, later.called_at, later.command, later.steps, later.file, later.project,
        later.turn_number - stumble.turn_number AS turns_later,
        later.passed AND (NOT later.complains OR later.output_is_clear) AS passed
    FROM (SELECT *, unnest(range(sequence_number, sequence_number + 16)) AS later_call FROM complaints) AS stumble
    JOIN (
        SELECT calls.*, complaints.kind IS NULL AS output_is_clear
        FROM calls LEFT JOIN complaints USING (thread, sequence_number)
    ) AS later ON later.thread = stumble.thread AND later.sequence_number = stumble.later_call
    WHERE later.turn_number <= stumble.turn_number + 6 AND later.prompt_number = stumble.prompt_number
    QUALIFY NOT bool_or(later.is_edit AND turns_later > 0)
        OVER (PARTITION BY stumble.thread, stumble.sequence_number ORDER BY later.sequence_number)
),

-- Their simple commands. `steps` will not do, since it leaves out filters such as `| grep -P`.
parts AS MATERIALIZED (
    SELECT
        *,
        regexp_extract(form, '([A-Za-z][\w.-]*?)[\d.]*$', 1) AS program,
        -- With its subcommands.
        form || CASE
            WHEN regexp_full_match(program, 'grep|rg|cat|sed|find|ls|head|tail|date|stat|xargs|pytest|jest|mypy|eslint')
                THEN ''
            -- Cloud tools nest deeply, and a flag that one subcommand rejects, its sibling needs.
            WHEN kind = 'flag' THEN regexp_extract(rest, '^( [a-z][a-z0-9:_-]*){0,5}( |$)').rtrim()
            ELSE regexp_extract(rest, '^( [a-z][a-z0-9:_-]*){0,2}( |$)').rtrim()
        END AS head,
        regexp_extract_all(rest, ' (--?[A-Za-z][\w-]*)', 1) AS flags,
        -- What the step that it belongs to is for, and where that ran.
        [step FOR step IN steps IF contains(step.text, form || rest[:12].split_part('"', 1))][1] AS step
    FROM (
        SELECT
            *,
            -- The program with what launches it. Only these launchers are known to be harmless.
            regexp_extract(
                text,
                '^(?:\w+=\S* )*?((?:PYTHONPATH=[\w./]+ )?(?:(?:uv|poetry|pipenv|pdm|hatch|pixi) run(?: --with [\w-]+)* '
                || '|conda run -n [\w-]+ |(?:uvx|npx|bunx|rtk|command|source|\.|go tool|(?:pnpm|bundle) exec) '
                || '|mise (?:exec|x) -- )?[\w./~][\w./-]*(?: -m [a-z_]+)?)(?: |$)',
                1
            ) AS form,
            text[strpos(text, form) + length(form):] AS rest
        FROM (
            SELECT *, regexp_replace(part, '^[\s({]*((do|then|else|if|time) )*| \d?[<>][^|]*|[\s)]+$', '', 'g') AS text
            FROM (
                SELECT *, generate_subscripts(all_parts, 1) AS position, unnest(all_parts) AS part
                FROM (
                    SELECT
                        *,
                        coalesce(command, '')
                            .replace(project || '/', '')
                            .regexp_replace('<<(?s:.*?)(\n[A-Z_]+\b|$)|''[^'']*''|"(\\.|[^"\\])*"', '""', 'g')
                            .replace('||', ' or else;or else ')
                            .regexp_split_to_array('&&|[;|\n]|\$\(')[:30] AS all_parts
                    FROM nearby
                    WHERE (passed AND kind <> 'shell') OR sequence_number = stumble
                )
            )
        )
    )
    -- With a fallback, a failure was expected and a success is not shown. Asking for help or a version is a probe.
    WHERE kind IN ('path', 'shell') OR (
        form <> '' AND NOT regexp_matches(part, 'or else|[2&]> ?/dev/null')
        AND NOT regexp_matches(text, ' (--help|-h|--version|-V|version)$')
    )
),

-- The part that the complaint is about. With none, it came from inside a script, another machine or a test.
failures AS (
    SELECT
        * REPLACE (if(kind = 'hook', form, word) AS word),
        CASE kind
            WHEN 'module' THEN split_part(form, ' -m ', 1)
            WHEN 'flag' THEN head
            WHEN 'task' THEN split_part(head || ' ', ' ' || word || ' ', 1)
            WHEN 'hook' THEN form
            ELSE word
        END AS subject
    FROM parts
    WHERE sequence_number = stumble AND CASE kind
        WHEN 'program' THEN split_part(form, ' ', 1) = word
        WHEN 'module' THEN regexp_matches(form, '\b(python|pytest)')
        WHEN 'flag' THEN list_contains(regexp_split_to_array(rest, '[ ,=]'), word)
            OR (length(word) = 2 AND contains(refusal, program || ': ') AND contains(flags[1], word[2]))
        WHEN 'task' THEN contains(head || ' ', ' ' || word || ' ')
        WHEN 'hook' THEN list_contains(regexp_extract_all(refusal, '\w[\w-]*'), form)
        ELSE true
    END
    QUALIFY row_number() OVER (PARTITION BY thread, stumble ORDER BY position) = 1
),

remedies AS (
    SELECT
        failure.thread,
        failure.stumble,
        later.sequence_number,
        later.position,
        later.called_at,
        later.turns_later,
        regexp_extract(later.step.text, '^cd (\S+) && ', 1) AS folder,
        CASE
            WHEN failure.kind = 'path' THEN if(
                later.file <> failure.word AND later.command IS NULL AND (
                    parse_filename(later.file) = parse_filename(failure.word)
                    OR regexp_replace(later.file, '\.\w+$', '') = regexp_replace(failure.word, '\.\w+$', '')
                ),
                later.file,
                NULL
            )
            WHEN failure.kind = 'flag' THEN CASE
                WHEN failure.head = 'cat' AND later.form IN ('od', 'xxd', 'hexdump') THEN later.form
                WHEN later.head <> failure.head OR contains(later.rest || ' ', failure.word || ' ') THEN NULL
                WHEN len(new_flags) = 1 AND jaro_similarity(ltrim(new_flags[1], '-'), ltrim(failure.word, '-')) > 0.6
                    THEN new_flags[1]
                -- The same value under another flag.
                WHEN value <> '' AND list_contains(new_flags, flag_before_value) THEN flag_before_value
                -- Where a subcommand gained other flags, leaving this one out may not have been enough.
                WHEN new_flags = [] OR later.head = later.form THEN ''
            END
            -- The same Python then imported it, so the Python was not at fault.
            WHEN failure.kind = 'module' AND later.form = failure.form AND contains(later.command, failure.word)
                THEN failure.subject
            -- In another folder, the move may be what cured it.
            WHEN failure.kind IN ('module', 'task')
                AND folder <> regexp_extract(failure.step.text, '^cd (\S+) && ', 1) THEN NULL
            WHEN failure.kind = 'module' AND starts_with(later.form, failure.subject || ' -m ') THEN NULL
            -- The same job under another name. `test` after `lint` is merely the next job.
            WHEN failure.kind = 'task' THEN CASE
                WHEN contains(failure.command, later.head || ' ') OR ends_with(failure.command, later.head) THEN NULL
                WHEN later.step.actions <> [] AND later.step.actions = failure.step.actions
                    AND list_has_all(['test', 'lint', 'build', 'format', 'check'], later.step.actions)
                    AND regexp_matches(later.head, 'type|tsc|mypy') = regexp_matches(failure.head, 'type|tsc|mypy')
                    THEN later.head || if(later.flags = ['--noEmit'], ' --noEmit', '')
                WHEN starts_with(later.head, failure.subject || ' ')
                    AND jaro_winkler_similarity(in_its_place, failure.word) > 0.8
                    THEN failure.subject || ' ' || in_its_place
            END
            -- A wrapper such as `timeout` was left out.
            WHEN failure.kind = 'program' AND regexp_full_match(failure.word, 'g?timeout|rtk|setsid|stdbuf')
                AND contains(failure.text, ' ' || later.head) THEN ''
            WHEN later.form = failure.form THEN NULL
            WHEN failure.kind = 'hook' AND NOT contains(failure.refusal, split_part(later.form, ' ', 1)) THEN NULL
            WHEN regexp_matches(later.text, '^(source|\.) \S+/activate$')
                THEN if(contains(later.command, failure.form || ' '), later.form, NULL)
            -- It may have worked only because an environment was activated first.
            WHEN regexp_matches(later.command, '(source|\.) \S+/activate\b')
                AND NOT regexp_matches(failure.command, '/activate\b') THEN NULL
            WHEN later.program IN (failure.program, 'g' || failure.program)
                OR (failure.kind = 'module' AND later.program IN ('python', 'pytest'))
                OR regexp_full_match(
                    failure.program || ' ' || later.program,
                    '(npm|pnpm|yarn|bun) (npm|pnpm|yarn|bun)|(rg|grep) (rg|grep|Select-String)|(fd|tree) find'
                    || '|docker podman|python py|md5sum md|sha256sum shasum'
                ) THEN if(
                    contains(failure.form, ' -m ') AND contains(later.form, ' -m '),
                    nullif(split_part(later.form, ' -m ', 1), failure.subject),
                    later.form
                )
            WHEN regexp_matches(
                failure.form || '>' || later.head, '^(docker-compose>docker compose|pip3?>uv (pip|add)|rg>git grep)'
            ) THEN regexp_extract(later.head, '^\S+ \S+')
        END AS found
    FROM failures AS failure
    JOIN parts AS later ON later.thread = failure.thread AND later.stumble = failure.stumble,
        LATERAL (
            SELECT
                [flag FOR flag IN later.flags IF NOT list_contains(failure.flags, flag)] AS new_flags,
                split_part(later.head[length(failure.subject) + 2:], ' ', 1) AS in_its_place,
                regexp_extract(split_part(failure.rest, ' ' || failure.word, 2), '^[ =]([^-\s"]\S*)', 1) AS value,
                regexp_extract(split_part(replace(later.rest, '=', ' '), ' ' || value, 1), '\S+$') AS flag_before_value
        )
    WHERE later.turns_later > 0
),

first_remedies AS (
    SELECT
        *,
        -- As it would be typed at the project's root.
        if(
            folder <> '' AND regexp_matches(found, '^[\w.]\S*/'),
            regexp_replace(folder || '/' || found, '[^/]+/\.\./|\./\b', ''), found
        ) AS remedy
    FROM remedies
    WHERE found IS NOT NULL
        -- Not a way round a guard, nothing that destroys or releases, and no path that was one session's own.
        AND NOT regexp_matches(
            found,
            '(?i)force|no.verify|skip|insecure|unsafe|danger|break|admin|hard|delete|reset|purge|deploy|publish|release'
            || '|prod|--fix|--write|update|\b(rm|yes|all|sudo)\b|redacted|/tmp/|/var/|worktree'
            || '|^/(Users|home)/.*venv/'
        )
    QUALIFY row_number() OVER (PARTITION BY thread, stumble ORDER BY sequence_number, position) = 1
),

-- How the commands that went through began. This shows later whether a line is heeded, or no longer true.
worked AS (
    SELECT DISTINCT
        if(
            list_has_any(step.actions, ['read', 'search', 'list', 'edit']),
            step.name,
            regexp_extract(step.text, '^(?:cd \S+ && )?([\w./~=-]+(?: [\w./:-]+){0,2})', 1)
        ) AS beginning
    FROM (
        SELECT unnest(steps) AS step, output
        FROM calls
        WHERE passed AND NOT complains AND NOT contains(command, '||') AND NOT contains(command, '2>/dev/null')
    )
    WHERE NOT step.piped OR output <> '' OR NOT list_has_any(step.actions, ['test', 'lint', 'build', 'run'])
)

SELECT
    coalesce(first_remedies.called_at, failures.called_at) AS learned_at,
    kind,
    subject,
    word,
    if(kind = 'shell', '', nullif(first_remedies.remedy, subject)) AS remedy,
    thread,
    stumble AS sequence_number,
    first_remedies.sequence_number AS remedied_by,
    agent_id IS NOT NULL AS in_subagent
FROM failures LEFT JOIN first_remedies USING (thread, stumble)
WHERE kind <> 'module' OR found IS DISTINCT FROM subject
UNION ALL BY NAME
SELECT
    'worked' AS kind,
    concat(';', string_agg(beginning || ' ', ';' ORDER BY beginning)) AS beginnings,
    (SELECT count(DISTINCT agent_id) FROM calls) AS subagents
FROM worked;

-- Recalled: what failed in two or more sessions, has a remedy, and is still true as far as later sessions show.
WITH stumbles AS (
    -- A form that has met the same trouble itself is no remedy: something else made it work that time.
    SELECT * REPLACE (if(list_contains(list(subject) OVER (PARTITION BY kind, word), remedy), NULL, remedy) AS remedy)
    FROM remembered
    WHERE kind <> 'worked'
),

latest AS (
    SELECT
        kind,
        subject,
        -- A Python that lacks one of the project's modules lacks the others.
        if(kind = 'module', '', word) AS detail,
        arg_min(word, (remedy IS NULL, sessions_ago, word)) AS word,
        -- `uv run python` is a better answer to `python` than `uv run pytest` is.
        arg_min(remedy, (NOT contains(remedy, subject), sessions_ago, remedy)) AS remedy,
        count(DISTINCT thread) FILTER (in_subagent) AS subagents_hit,
        list_sort(list(DISTINCT sessions_ago)) AS hits,  -- or the rounding of their sum would decide ties
        min(sessions_ago) AS last_hit
    FROM stumbles
    GROUP BY kind, subject, detail
    HAVING len(hits) >= 2 AND count(remedy) > 0
        -- Many files share a name, so one find does not show that it was the file meant.
        AND (kind <> 'path' OR (count(remedy) > 1 AND count(DISTINCT remedy) = 1))
),

since AS (
    SELECT
        latest.*,
        max(sessions_ago) AS of_sessions,
        sum(subagents) AS subagents,
        -- A line that works makes its stumble vanish, so sessions that used the remedy do not age it.
        count(*) FILTER (
            sessions_ago < last_hit AND latest.remedy <> '' AND contains(beginnings, ';' || latest.remedy || ' ')
        ) AS heeded,
        bool_or(
            sessions_ago < last_hit AND NOT regexp_matches(beginnings, ';(source|\.|export|conda|nvm|eval) ')
            AND contains(beginnings, ';' || CASE
                WHEN latest.kind IN ('program', 'hook') THEN latest.subject
                WHEN latest.kind = 'task' THEN latest.subject || ' ' || latest.word
            END || ' ')
        ) AS works_now
    FROM latest, (SELECT sessions_ago, beginnings, subagents FROM remembered WHERE kind = 'worked')
    GROUP BY ALL
),

shell_troubles (name, trouble, advice, complaints, said) AS (
    VALUES
    (
        'glob', 'The shell here is zsh, which aborts a command if an unquoted glob matches no file.',
        'Quote patterns, as in `--include=''*.txt''`, and use `find` for files that may be absent.',
        ['no matches found'], '(?i)no matches found|nomatch|\bquote[^\n]*(glob|--include)|glob[^\n]*\bquote'
    ),
    (
        'equals', 'The shell here is zsh, where a bare `echo ===` fails and stops the rest of the command.',
        'Quote it: `echo ''===''`.', ['= not found'], 'echo .?=='
    ),
    (
        'backtick', 'Commands here keep failing on a backtick inside double quotes.',
        'Put a search pattern or message that holds one in single quotes.',
        [': unmatched ', 'unexpected EOF while'], '(?i)backtick[^\n]*quote|quote[^\n]*backtick'
    ),
    (
        'status', 'The shell here is zsh, where `status` is a read-only variable.', 'Use another name.',
        ['read-only variable: status'], '`status`[^\n]*read-only'
    ),
    (
        'split', 'The shell here is zsh, which does not split `$COMMAND` into words.', 'Use a function or an array.',
        [': no such file or directory: '], '(?i)word.split|not split'
    ),
    (
        'chain', 'The shell here is Windows PowerShell, which has no `&&` or `||`.', 'Join commands with `;`.',
        ['not a valid statement separator'], '(?i)powershell[^\n]*&&|&&[^\n]*powershell'
    ),
    (
        'heredoc', 'The shell here is PowerShell, which has no `<<` here-documents.', 'Pipe in a here-string.',
        ['Missing file specification'], '(?i)here-string|powershell[^\n]*here.?doc'
    )
)

SELECT
    kind,
    subject,
    word,
    remedy,
    CASE kind
        WHEN 'shell' THEN shell.trouble
        WHEN 'module' THEN format('`{}` cannot import `{}` here;', subject, word)
        WHEN 'flag' THEN format('`{}` rejects {}`{}` here;', subject, if(word LIKE '-%', '', 'the field '), word)
        WHEN 'task' THEN format('There is no `{} {}` here;', subject, word)
        WHEN 'hook' THEN format('A hook refuses plain `{}` here;', subject)
        ELSE format('There is no `{}` here;', subject)
    END AS trouble,
    CASE
        WHEN kind = 'shell' THEN shell.advice
        WHEN kind = 'path' THEN format('the file is `{}`.', remedy)
        WHEN remedy = '' THEN 'the command worked without it.'
        ELSE format('`{}` worked.', remedy)
    END AS advice,
    len(hits) AS sessions,
    list_sum([0.93 ** (ago - heeded) FOR ago IN hits]) AS score,
    -- The share of sessions that it hits, with recent ones counting most.
    score / list_sum([0.93 ** ago FOR ago IN range(1, greatest(of_sessions, list_max(hits)) - heeded + 1)]) AS chance,
    -- Subagents run fewer commands, so they are taken to be half as likely to be hit, until enough show otherwise.
    (subagents_hit + 3 * chance / 2) / (subagents + 3) AS subagent_chance,
    -- With one of these in its error class, its command or file, and its output, a call has met the stumble again.
    -- They are plain text, since an expression would be compiled for every call.
    CASE kind
        WHEN 'shell' THEN shell.complaints
        WHEN 'hook' THEN ['not_permitted ' || word || ' ']
        WHEN 'path' THEN ['file_not_found ' || word]
        WHEN 'module' THEN ['No module named ''' || word, 'No module named ' || word]
        WHEN 'program' THEN [
            'not found: ' || word, 'directory: ' || word, word || ': command not found', word || ': not found',
            word || ''' is not recognized'
        ]
        ELSE [
            'flag: ' || word, 'arguments: ' || word, 'command: ' || word, 'task ' || word || ' ',
            'option -- ' || ltrim(word, '-'), '''' || word || '''', '"' || word || '"', '`' || word || ''''
        ]
    END AS complaints,
    -- Finds it in instructions: a warning about the form that fails, or the form that works.
    if(kind = 'shell', shell.said, concat_ws(
        '|',
        '\b((?i:no|not|never|without|rejects|refuses|avoid|instead of)|\w+n''t) ([a-z]+ ){0,3}`?([\w-]+ ){0,3}'
        || quoted || '([^\w-]|$)',
        '`' || quoted || '` (is not|isn''t|does not|doesn''t|fails)',
        CASE
            WHEN kind = 'flag' OR remedy = '' THEN NULL
            ELSE regexp_escape(regexp_replace(remedy, '^(\w+ (run|exec)) [\w-]+$', '\1')) || '\b'
        END
    )) AS said
FROM (SELECT *, regexp_escape(word) AS quoted FROM since)
LEFT JOIN shell_troubles AS shell ON kind = 'shell' AND shell.name = word
WHERE works_now IS NOT true AND score >= 0.5
    -- A longer one would be cut short.
    AND length(if(kind IN ('flag', 'task', 'module'), subject || word, word)) <= 55 AND length(remedy) <= 70
-- A flag's long and short names get one line.
QUALIFY kind <> 'flag' OR remedy = ''
    OR row_number() OVER (PARTITION BY kind, subject, remedy ORDER BY score DESC, word) = 1;
