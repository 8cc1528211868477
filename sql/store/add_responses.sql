-- Responses that hooks reported. One may be reported again, or imported, with larger counts.
MERGE INTO model_turns
USING (
    FROM reported
    QUALIFY row_number() OVER (PARTITION BY turn_id ORDER BY output_tokens DESC, responded_at) = 1
) AS new USING (turn_id)
WHEN MATCHED AND new.output_tokens > model_turns.output_tokens THEN UPDATE SET
    output_tokens = new.output_tokens, dollars = NULL
WHEN NOT MATCHED THEN INSERT BY NAME;
