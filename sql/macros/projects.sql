-- A project's short name: the one that the user gave it, or else as few of its path's last parts as no other has.
CREATE TEMP VIEW project_names AS
WITH known AS (
    SELECT project, any_value(name) AS name
    FROM (SELECT DISTINCT project FROM sessions UNION ALL BY NAME SELECT project, name FROM projects)
    WHERE project IS NOT NULL
    GROUP BY project
),

endings AS (
    SELECT project, name, size, coalesce(name, array_to_string(parts[-size:], '/')) AS ending
    FROM (SELECT *, string_split(project, '/') AS parts, unnest(range(1, len(parts) + 1)) AS size FROM known)
),

distinct_endings AS (
    FROM endings QUALIFY count(DISTINCT project) OVER (PARTITION BY lower(ending)) = 1 AND ending <> ''
)

SELECT project AS named_project, coalesce(any_value(known.name), arg_min(ending, size), project) AS short_name
FROM known LEFT JOIN distinct_endings USING (project)
GROUP BY project;

CREATE TEMP MACRO project_name(folder) AS
coalesce((SELECT map(list(named_project), list(short_name)) FROM project_names)[folder], folder);
