-- summary = "The latest lessons."

SELECT taught_at, topic, level, title, body, feedback, starred, shared_by, count(*) OVER () AS of_all
FROM lessons
WHERE in_scope(project, taught_at)
ORDER BY taught_at DESC, lesson_id
LIMIT coalesce(getvariable('rows'), 30) OFFSET coalesce(getvariable('skip'), 0);
