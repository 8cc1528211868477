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

CREATE TABLE moments (
    session_id VARCHAR,
    agent_id VARCHAR,
    thread BIGINT,
    moment_number BIGINT,
    moment VARCHAR,
    source VARCHAR,
    happened_at TIMESTAMP,
    sequence_number BIGINT,
    turn_number BIGINT,
    prompt_number BIGINT,
    context_number BIGINT,
    tool_use_id VARCHAR,
    listeners VARCHAR[],
    triggers VARCHAR[],
    new_calls BIGINT,
    host VARCHAR,
    model VARCHAR,
    agent_type VARCHAR,
    mode VARCHAR,
    permission_mode VARCHAR,
    mode_switches BIGINT,
    project VARCHAR,
    prompt VARCHAR,
    last_reply VARCHAR,
    context_tokens BIGINT,
    open_todos BIGINT,
    background_jobs BIGINT,
    offers JSON,
    declared_test_command VARCHAR,
    has_commit_hook BOOLEAN,
    outside_check_at TIMESTAMP,
    outside_failure VARCHAR,
    git_branch VARCHAR,
    git_dirty BOOLEAN
);
COMMENT ON TABLE moments IS 'One row per point at which someone can be told something, with the situation there';
COMMENT ON COLUMN moments.moment_number IS '1, 2, 3 and so on within the thread';
COMMENT ON COLUMN moments.moment IS 'session_start, prompt, after_turn or stop';
COMMENT ON COLUMN moments.source IS 'Of a start: startup, resume, compact, clear or fork';
COMMENT ON COLUMN moments.happened_at IS 'When, UTC';
COMMENT ON COLUMN moments.sequence_number IS 'The last finished call; 0 before the first';
COMMENT ON COLUMN moments.turn_number IS 'That call''s turn; 0 before the first';
COMMENT ON COLUMN moments.tool_use_id IS 'That call''s id';
COMMENT ON COLUMN moments.listeners IS 'Who can hear there: agent, person, both or neither';
COMMENT ON COLUMN moments.triggers IS 'Its kind and, after a turn, the tags of its new calls';
COMMENT ON COLUMN moments.new_calls IS 'After a turn: the calls since the last such moment';
COMMENT ON COLUMN moments.agent_type IS 'The kind of subagent';
COMMENT ON COLUMN moments.prompt IS 'The prompt being worked on; after a turn, see the call';
COMMENT ON COLUMN moments.last_reply IS 'The end of what the agent said at its latest stop; NULL after a turn';
COMMENT ON COLUMN moments.context_tokens IS 'The latest response''s input, cached or not';
COMMENT ON COLUMN moments.background_jobs IS 'At a stop: how many are still running, where the host says';

CREATE TABLE prompts (
    session_id VARCHAR,
    prompt_number BIGINT,
    prompted_at TIMESTAMP,
    text VARCHAR
);
COMMENT ON TABLE prompts IS 'One row per prompt from the person';
COMMENT ON COLUMN prompts.prompt_number IS '1, 2, 3 and so on within the session';
COMMENT ON COLUMN prompts.prompted_at IS 'When, UTC';
COMMENT ON COLUMN prompts.text IS 'Its start, redacted';
