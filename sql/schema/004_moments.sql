ALTER TABLE tool_calls ADD COLUMN context_number BIGINT;
ALTER TABLE tool_calls ADD COLUMN context_tokens BIGINT;
ALTER TABLE tool_calls ADD COLUMN added_text VARCHAR;
ALTER TABLE tool_calls ADD COLUMN removed_text VARCHAR;
ALTER TABLE tool_calls ADD COLUMN mismatch VARCHAR;
ALTER TABLE tool_calls ADD COLUMN waited_ms BIGINT;
COMMENT ON COLUMN tool_calls.context_number IS '1 until the thread''s first compaction, then 2, and so on';
COMMENT ON COLUMN tool_calls.context_tokens IS 'The input of the response that made the call, cached or not';
COMMENT ON COLUMN tool_calls.added_text IS 'The lines that an edit added, cut short and redacted';
COMMENT ON COLUMN tool_calls.removed_text IS 'The lines that an edit removed, cut short and redacted';
COMMENT ON COLUMN tool_calls.mismatch IS 'How a failed edit''s text differs from the file; live calls only';
COMMENT ON COLUMN tool_calls.waited_ms IS 'The wait for permission, where the host lets it be told apart';
COMMENT ON COLUMN tool_calls.git_branch IS 'From the transcript or the checkout';

ALTER TABLE model_turns ADD COLUMN cache_write_1h_tokens BIGINT;
ALTER TABLE model_turns ADD COLUMN dollars DOUBLE;
COMMENT ON TABLE model_turns IS 'One row per model response';
COMMENT ON COLUMN model_turns.cache_write_1h_tokens IS 'The part of cache_write_tokens that is kept for an hour';
COMMENT ON COLUMN model_turns.dollars IS 'Its cost at list prices; NULL if the model has no price';
