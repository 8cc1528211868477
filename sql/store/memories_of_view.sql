-- The rows of one built-in memory, as an export of 0.1.0 has them, in the shape of `memories`.
SELECT
    '${memory}' AS name,
    session_id,
    project,
    learned_at,
    json_merge_patch(to_json(exported), '{"session_id": null, "project": null, "learned_at": null}') AS content
FROM (${rows}) AS exported
