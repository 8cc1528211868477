SELECT project_name(projects.project) AS name, sessions, last_active, folders, project, repository
FROM projects
LEFT JOIN (SELECT project, count(*) AS sessions, max(ended_at) AS last_active FROM sessions GROUP BY ALL)
    USING (project)
ORDER BY last_active DESC, project;
