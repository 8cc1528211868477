-- Which patterns may speak depends only on the situation, and there are few of those.
CREATE TABLE thread_situations AS
SELECT
    thread, session_id, project, root, model, mode, offers,
    hash(project, model, mode, offers) AS situation_key,
    hash(root) AS root_key,
    coalesce(${models}, false) AS in_scope,
    count(*) AS calls
FROM store.tool_calls JOIN scope USING (session_id)
GROUP BY ALL;

CREATE TABLE situations AS
SELECT row_number() OVER () AS situation, *
FROM (
    SELECT DISTINCT situation_key, root_key, project, root, model, mode, offers
    FROM thread_situations WHERE in_scope
);

-- Whole threads, a bounded number of calls at a time, in the order in which they are stored.
CREATE TABLE threads AS
SELECT
    thread,
    session_id,
    root,
    calls_in_scope,
    (sum(calls) OVER (ORDER BY first_row, thread) - calls) // ${chunk} AS chunk
FROM (
    SELECT thread, session_id, root, sum(calls) AS calls, sum(calls) FILTER (in_scope) AS calls_in_scope
    FROM thread_situations
    GROUP BY ALL
    HAVING calls_in_scope > 0
)
JOIN (SELECT thread, min(rowid) AS first_row FROM store.tool_calls GROUP BY thread) USING (thread);
