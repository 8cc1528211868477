-- Given `all_sessions`, from every export: which export each session is taken from.
CREATE TEMP TABLE fullest AS
SELECT
    session_id,
    arg_max(export, (calls, ended_at, root IS NOT NULL, export)) AS export,
    arg_max(label, export) AS label
FROM all_sessions
GROUP BY ALL;

-- A project that one export names and another only labels is one project.
SET VARIABLE names_of_labels = (
    SELECT map(list(label_of(project)), list(project))
    FROM (SELECT min(project) AS project FROM all_sessions WHERE project IS NOT NULL GROUP BY label_of(project))
);

CREATE TEMP MACRO one_name(project) AS coalesce(getvariable('names_of_labels')[project], project);
