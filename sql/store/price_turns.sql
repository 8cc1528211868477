UPDATE model_turns
SET dollars = (
    input_tokens * input_price
    + output_tokens * output_price
    + cache_read_tokens * cache_read_price
    + (cache_write_tokens - coalesce(cache_write_1h_tokens, 0)) * cache_write_price
    + coalesce(cache_write_1h_tokens, 0) * cache_write_1h_price
) / 1e6
FROM prices
WHERE dollars IS NULL AND input_price IS NOT NULL AND prices.model = model_turns.model
    AND responded_at >= valid_from AND responded_at < valid_until
    AND input_tokens + cache_write_tokens + cache_read_tokens > above_tokens
    AND input_tokens + cache_write_tokens + cache_read_tokens <= up_to_tokens;
