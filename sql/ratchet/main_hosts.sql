-- The host that each project's sessions use most.
SELECT project, first(host ORDER BY sessions DESC, host) AS host
FROM (SELECT project, host, count(*) AS sessions FROM sessions WHERE project IS NOT NULL AND calls > 0 GROUP BY ALL)
WHERE getvariable('projects') IS NULL OR list_contains(getvariable('projects')::VARCHAR[], project)
GROUP BY project
ORDER BY project;
