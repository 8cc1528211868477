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

-- An agent can also work on another project without going there. Its folders are known by their whole paths, and
-- by their names after `../` or `~/`.
SET VARIABLE other_folders = (
    SELECT string_agg(regexp_escape(folder) || '|(\.\.|~|HOME)/([\w.-]+/)*' || regexp_escape(parse_filename(folder)), '|')
    FROM (SELECT unnest(folders) AS folder FROM projects WHERE is_elsewhere(project)) AS other
    WHERE NOT EXISTS (
        FROM (SELECT unnest(folders) AS folder FROM projects WHERE NOT is_elsewhere(project)) AS own
        WHERE starts_with(own.folder, rtrim(other.folder, '/') || '/')
    )
);

CREATE TEMP MACRO mentions_elsewhere(text) AS
coalesce(regexp_matches(text, '(' || getvariable('other_folders') || ')($$|[^\w.-])'), false);

INSERT INTO prompts_elsewhere
SELECT DISTINCT session_id, prompt_number
FROM tool_calls SEMI JOIN exported USING (session_id)
WHERE getvariable('other_folders') IS NOT NULL AND mentions_elsewhere(concat_ws(' ', path, command, arguments));
