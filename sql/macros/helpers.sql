-- Words that several patterns share.

CREATE TEMP MACRO did(actions, action) AS list_contains(actions, action);

-- Anything that would show whether the code works.
CREATE TEMP MACRO checks() AS ['test', 'build', 'lint', 'check', 'run'];
CREATE TEMP MACRO is_check(actions) AS list_has_any(actions, checks());

-- A check, or a call whose inside is out of sight: a subagent, a browser, or a program that no rule knows.
CREATE TEMP MACRO may_have_checked(actions, tool_name, arguments, steps) AS
is_check(actions)
OR (did(actions, 'delegate') AND coalesce(arguments ->> 'subagent_type', '') NOT IN ('Explore', 'Plan'))
OR lower(tool_name) = 'skill'
OR (actions = [] AND regexp_matches(tool_name, '(?i)browser|playwright|screenshot|__(run|exec|test|build)'))
OR coalesce(list_bool_or([
    step.actions = [] AND NOT regexp_matches(step.text, ' --(help|version|co|collect-only|dry-run|list)\b')
    AND NOT regexp_full_match(step.name, 'cat|rm|rmdir|mv|cp|ln|touch|chmod|awk|sed|jq|diff|sort|file|stat|du|set')
    FOR step IN steps
]), false);

-- Exit code 1 is how these say "no".
CREATE TEMP MACRO is_an_answer(error_class, output, steps) AS coalesce(
    error_class = 'exit_code' AND regexp_matches(output, '^Exit code 1\b') AND (
        steps = []  -- a bare [ test ]
        OR regexp_full_match(
            steps[-1].name,
            '[ef]?grep|rg|ag|diff|cmp|which|command|type|test|pgrep|pkill|lsof|git (grep|diff|check-ignore|merge-base)'
        )
    ),
    false
);

-- A change to code or tests inside the project that went through, and touched more than comments.
CREATE TEMP MACRO is_code_edit(actions, outcome, file, file_kind, changed_lines) AS
list_contains(actions, 'edit') AND outcome = 'ok' AND file IS NOT NULL AND file_kind IN ('code', 'test')
AND changed_lines IS DISTINCT FROM 0
-- A project's checks seldom cover its shell scripts, docs or examples.
AND NOT regexp_matches(file, '\.(sh|bash|sql)$|^scripts/|(^|/)(docs|examples)/');

-- A commit that went through, in this repository rather than in one made for a test.
CREATE TEMP MACRO is_commit(actions, outcome, bare_command) AS
list_contains(actions, 'commit') AND outcome = 'ok'
AND NOT regexp_matches(coalesce(bare_command, ''), 'git init|cd [/$~"][^;]*git commit|git -C [/$~"][^;]* commit');

-- A git command that may take edits out of the working tree.
CREATE TEMP MACRO may_discard_edits(bare_command) AS
regexp_matches(bare_command, 'git (checkout (--|HEAD|\.|\S+\.\w)|restore [^-]|stash|reset --hard|revert)') IS true;

-- The language of a source file, named by its commonest suffix.
CREATE TEMP MACRO language_of(file) AS CASE
    WHEN regexp_matches(file, '\.([cm]?[jt]sx?|vue|svelte)$') THEN 'js'
    WHEN regexp_matches(file, '\.(kts?|scala)$') THEN 'java'
    WHEN regexp_matches(file, '\.(cc|cpp|cxx|h|hpp)$') THEN 'c'
    WHEN ends_with(file, '.pyi') THEN 'py'
    WHEN ends_with(file, '.exs') THEN 'ex'
    ELSE regexp_extract(file, '\.(\w+)$', 1)
END;

-- The language that a command is for; NULL for make and the like, which may be for any.
CREATE TEMP MACRO language_checked_by(command) AS CASE
    WHEN regexp_matches(command, '\b(pytest|python3?|uv|poetry|tox|nox|ruff|mypy|pyright|flake8|pylint)\b') THEN 'py'
    WHEN regexp_matches(command, '\b(p?npm|npx|yarn|bunx?|deno|node|turbo|tsc|eslint|biome|jest|vitest)\b') THEN 'js'
    WHEN regexp_matches(command, '\b(go |golangci-lint|gotestsum|staticcheck)') THEN 'go'
    WHEN regexp_matches(command, '\b(gradlew?|mvnw?|sbt)\b') THEN 'java'
    WHEN regexp_matches(command, '\b(swift|swiftlint|xcodebuild)\b') THEN 'swift'
    WHEN regexp_matches(command, '\b(rspec|rubocop|rails|rake)\b') THEN 'rb'
    WHEN regexp_matches(command, '\b(phpunit|phpstan|composer|artisan)\b') THEN 'php'
    WHEN regexp_matches(command, '\bcargo ') THEN 'rs'
    WHEN regexp_matches(command, '\bdotnet ') THEN 'cs'
    WHEN regexp_matches(command, '\bmix ') THEN 'ex'
    WHEN regexp_matches(command, '\b(shellcheck|bats|(yaml|markdown|action|hado)lint|sqlfluff|bash -n)') THEN 'sh'
END;

-- Whether a check looks at all of these files. `languages` are those that were being edited when it ran.
CREATE TEMP MACRO covers(command, languages, files) AS
length(command) <= 80
-- Not one package, one kind of test or a script of the moment.
AND NOT regexp_matches(
    command,
    ' (-[CFw]|-pl|--(prefix|cwd|dir|directory|manifest-path|project|workspace|filter))[ =][^-]|workspace \w'
    || '|/tmp/|\$|redacted|e2e|playwright|cypress|watch| --(fix|write|lib|doc)\b| go \w+$|^go \w+( \.)?$'
)
AND NOT regexp_matches(regexp_replace(command, ':(all|ci|unit|run)\b', ''), '(test|lint)[:_-]\w')
AND list_bool_and([
    starts_with(file, regexp_replace(regexp_extract(command, '^cd (\S+) && ', 1), '(.)$', '\1/'))
    AND coalesce(
        language_checked_by(command) = language_of(file),
        list_contains(nullif(languages, []), language_of(file)),
        true
    )
    FOR file IN files
]);

-- Logs, data and prose, which tools for code have nothing to say about.
CREATE TEMP MACRO names_no_code(text) AS
coalesce(regexp_matches(text, '(?i)\.(log|out|output|csv|tsv|txt|md|jsonl?|ya?ml|toml)\b|readme|/var/|/etc/'), false);

-- Reading or searching, and nothing else.
CREATE TEMP MACRO is_looking(actions) AS
list_has_any(actions, ['read', 'search', 'list'])
AND list_has_all(['read', 'search', 'list', 'shell'], actions);

-- Anything else may be a question, a review or research, where reading is the work itself.
CREATE TEMP MACRO asks_for_a_change(prompt) AS
regexp_matches(
    prompt,
    '(?i)\b(fix|add|implement|change|update|refactor|remove|rename|make|create|write|build|migrate|replace|delete'
    || '|convert|port|upgrade|support|resolve|repair|mend|improve|speed up|optimi[sz]e|extend|move|edit|modify)\b'
)
AND NOT regexp_matches(
    prompt,
    '(?i)^\W*(why|what|how|where|when|which|who|is|are|does|do|did|should|would|list|show|tell|give)\b|^/'
    || '|\b(review|explain|research|explor|analy[sz]|audit|summar|understand|compar|describ|report back|propos|suggest'
    || '|plan\b|planning|document|study|survey|overview|walk me|read.only'
    || '|(no|not|\w+n.t|never|without|before) (\w+ ){0,2}(edit|chang|modif|writ|fix|implement))'
);

-- Whether a call used the outside tool behind a capability, by MCP or on the command line.
CREATE TEMP MACRO uses_provider_of(capability, tool_name, actions, bare_command) AS CASE
    WHEN capability = 'logged_tests' THEN regexp_matches(concat(tool_name, ' ', bare_command), '^mcp__.*blq|[ /]blq ')
    WHEN capability IN ('instead_of_commit', 'instead_of_push')
        THEN regexp_matches(concat(tool_name, ' ', bare_command), '^mcp__.*jetsam|[ /]jetsam ')
    ELSE list_contains(actions, 'semantic')
        OR regexp_matches(concat(tool_name, ' ', bare_command), '^mcp__.*fledgling|[ /]fledgling ')
END;

-- What the host says a call took, or else its output, or else the time since the call before.
CREATE TEMP MACRO seconds_taken(duration_ms, output, since_previous) AS coalesce(
    duration_ms / 1000,
    try_cast(regexp_extract(output, ' in (\d+(\.\d+)?) ?s', 1) AS DOUBLE),
    epoch(since_previous)
);

CREATE TEMP MACRO shows_commit_hook(output) AS
regexp_matches(output, '(?im)(\.{5}|\d )passed|test result|^ok  |husky|lint-staged|lefthook|pre-commit') IS true;

-- Outside the Opus family, the large models that finish a plan before they check, and read widely first.
CREATE TEMP MACRO is_large_gpt(model) AS
coalesce(regexp_matches(model, '(?i)gpt-[5-9]') AND NOT regexp_matches(model, '(?i)mini|nano|spark'), false);
