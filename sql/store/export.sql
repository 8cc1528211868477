-- The sessions to export, and what of them may go out with its text.
CREATE TEMP TABLE exported AS SELECT session_id FROM sessions WHERE ${sessions};

-- What names a project on every machine. Without a remote or a given name, nothing does.
CREATE TEMP MACRO shared_name(folder) AS
coalesce((SELECT map(list(project), list(coalesce(repository, name))) FROM projects)[folder], folder);

CREATE TEMP MACRO is_elsewhere(folder) AS coalesce(folder <> ${project}::VARCHAR, false);

-- With --project: the prompts during which a session worked in another project.
CREATE TEMP TABLE prompts_elsewhere AS
SELECT session_id, prompt_number FROM tool_calls SEMI JOIN exported USING (session_id) WHERE is_elsewhere(project)
UNION SELECT session_id, prompt_number FROM moments SEMI JOIN exported USING (session_id) WHERE is_elsewhere(project);

-- Paths with slashes, and without the shell's quoting.
CREATE TEMP MACRO plain_paths(text) AS
regexp_replace(regexp_replace(text, '\\*(?:["''}%]|( ))', '\1', 'g'), '\\+', '/', 'g');

-- An agent can also work on another project without going there, by a whole path or by one from `..` or `~`.
-- A folder such as /tmp, or one around this project, is no sign of that.
SET VARIABLE other_folders = (
    WITH own AS (SELECT unnest(folders) || '/' AS path FROM projects WHERE NOT is_elsewhere(project)),

    others AS (
        FROM (SELECT project, unnest(folders) AS folder FROM projects WHERE is_elsewhere(project))
        WHERE folder LIKE '%/%/%' AND NOT EXISTS (FROM own WHERE starts_with(path, folder || '/'))
    ),

    spellings AS (
        -- Without its drive, which Git Bash and WSL spell in their own ways.
        SELECT regexp_escape(plain_paths(regexp_replace(folder, '^[A-Z]:', ''))) AS spelling FROM others
        UNION
        SELECT '(\.\.|~|HOME|USERPROFILE)/([\w.-]+/)*' || regexp_escape(plain_paths(parse_filename(folder)))
        FROM others
        WHERE folder = project AND NOT EXISTS (FROM own WHERE contains(path, '/' || parse_filename(folder) || '/'))
    )

    SELECT string_agg(spelling, '|') FROM spellings
);

-- A step starts with `cd` if it ran in a folder of its own.
CREATE TEMP MACRO mentions_elsewhere(path, command, arguments, steps) AS
getvariable('other_folders') IS NOT NULL AND regexp_matches(
    plain_paths(concat_ws(' ', path, command, arguments, steps)),
    '(?i)(' || getvariable('other_folders') || ')($$|[^\w.-])'
);

INSERT INTO prompts_elsewhere
SELECT DISTINCT session_id, prompt_number
FROM tool_calls SEMI JOIN exported USING (session_id)
WHERE mentions_elsewhere(path, command, arguments, steps);
