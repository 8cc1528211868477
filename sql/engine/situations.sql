-- Which patterns may speak depends only on the situation, and there are few of those. A backtest fills this in.
CREATE TABLE situations (situation UBIGINT, frequency BIGINT, price ${price}, instructions VARCHAR);

CREATE VIEW situated_moments AS
SELECT *, sequence_number % frequency < new_calls AS crosses_a_mark
FROM (
    SELECT
        moments.*,
        moments.rowid AS row_id,
        root,
        hash(moments.project, root, model, mode, offers) AS situation,
        hash(session_id, moments.project) AS recaller
    FROM store.moments JOIN store.sessions USING (session_id)
)
LEFT JOIN memory.situations USING (situation);
