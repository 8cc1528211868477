-- The stored projects that a folder, its repository or a name means, and by which of them.
WITH known AS (
    SELECT *, $folder::VARCHAR AS given_folder, $repository::VARCHAR AS given_repository, $name::VARCHAR AS given_name
    FROM (SELECT DISTINCT project FROM sessions WHERE project IS NOT NULL) LEFT JOIN projects USING (project)
),

-- A name that the user gave beats a project's own folder or remote, which beats its other folders.
named AS (
    SELECT
        project,
        CASE
            WHEN lower(name) = lower(given_name) THEN 1
            WHEN ends_with(lower('/' || project), lower('/' || given_name)) THEN 2
            WHEN ends_with('/' || repository, lower('/' || given_name)) THEN 2
            WHEN left(project, 16) IN (label_of_name(given_name), label_of_name(lower(given_name))) THEN 2
            WHEN list_bool_or([ends_with(lower(path), lower('/' || given_name)) FOR path IN folders]) THEN 3
        END AS distance
    FROM known
)

SELECT project, 'folder' AS meant_by
FROM known
WHERE list_contains(folders, given_folder) OR repository = given_repository
    -- Windows ignores letter case.
    OR (given_folder LIKE '_:/%' AND list_contains([lower(path) FOR path IN folders], lower(given_folder)))
    -- As exports have it. Those of 0.1.0 went by the folder's name.
    OR project IN (given_folder, given_repository, label_of(coalesce(given_repository, given_folder)))
    OR project = label_of_name(parse_filename(given_folder))
UNION ALL
SELECT project, 'name' FROM named WHERE distance = (SELECT min(distance) FROM named)
ORDER BY ALL;
