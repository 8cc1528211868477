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
COMMENT ON COLUMN tool_calls.outcome IS
'ok, error, denied or cancelled, which also covers a command that is pending or whose result is unknown';
COMMENT ON COLUMN tool_calls.input_hash IS 'Equal for equal inputs in the same folder';
COMMENT ON COLUMN tool_calls.folder IS 'Where the call ran, within the worktree; NULL at its root or outside it';
COMMENT ON COLUMN tool_calls.message_id IS 'The response that made the call, in model_turns, where known';
COMMENT ON COLUMN tool_calls.project IS 'One folder that stands for the repository, its clones and its worktrees';
COMMENT ON COLUMN sessions.project IS 'One folder that stands for the repository, its clones and its worktrees';
COMMENT ON COLUMN findings.project IS 'One folder that stands for the repository, its clones and its worktrees';
COMMENT ON COLUMN tool_calls.host IS 'claude, codex, gemini, copilot, opencode or pi';
COMMENT ON COLUMN sessions.host IS 'claude, codex, gemini, copilot, opencode or pi';
COMMENT ON COLUMN hook_events.host IS 'claude, codex, gemini, copilot, opencode or pi';
COMMENT ON COLUMN findings.host IS 'claude, codex, gemini or copilot';
COMMENT ON COLUMN baseline_findings.host IS 'claude, codex, gemini, copilot, opencode or pi';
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

ALTER TABLE sessions ADD COLUMN memories VARCHAR[];
ALTER TABLE sessions ADD COLUMN servers VARCHAR[];
COMMENT ON COLUMN sessions.servers IS 'The MCP servers that were on offer at its end, where known';
COMMENT ON COLUMN sessions.memories IS 'The digests of the memory files that have read it, as it now is';

CREATE TABLE session_states (
    session_id VARCHAR,
    state JSON
);
COMMENT ON TABLE session_states IS 'Where deriving stopped in each running session, so that it can go on from there';
COMMENT ON COLUMN session_states.state IS 'The situation of its threads, and their last few calls';

CREATE TABLE prices (
    model VARCHAR,
    valid_from TIMESTAMP,
    valid_until TIMESTAMP,
    above_tokens BIGINT,
    up_to_tokens BIGINT,
    input_price DOUBLE,
    output_price DOUBLE,
    cache_write_price DOUBLE,
    cache_write_1h_price DOUBLE,
    cache_read_price DOUBLE,
    source VARCHAR
);
COMMENT ON TABLE prices IS 'Dollars per million tokens for each stored model; NULL where no price is known';
COMMENT ON COLUMN prices.valid_from IS 'The first time at which it held';
COMMENT ON COLUMN prices.valid_until IS 'The first time at which it did not';
COMMENT ON COLUMN prices.above_tokens IS 'It holds for contexts larger than this';
COMMENT ON COLUMN prices.up_to_tokens IS 'And no larger than this';
COMMENT ON COLUMN prices.input_price IS 'Input not read from or written to the cache';
COMMENT ON COLUMN prices.output_price IS 'Output';
COMMENT ON COLUMN prices.cache_write_price IS 'Input written to the cache';
COMMENT ON COLUMN prices.cache_write_1h_price IS 'Input written to the cache for an hour';
COMMENT ON COLUMN prices.cache_read_price IS 'Input read from the cache';
COMMENT ON COLUMN prices.source IS 'A digest of the price list and the configuration that it came from';

CREATE VIEW priced_turns AS
SELECT turns.*, input_price, output_price, cache_write_price, cache_write_1h_price, cache_read_price
FROM (
    SELECT
        *,
        input_tokens + cache_write_tokens + cache_read_tokens AS context_tokens,
        NOT regexp_matches(message_id, '/(advisor_message|compaction|totals)/') AS is_turn
    FROM model_turns
) AS turns
LEFT JOIN prices ON prices.model = turns.model
    AND responded_at >= valid_from AND responded_at < valid_until
    AND context_tokens > above_tokens AND context_tokens <= up_to_tokens;
COMMENT ON VIEW priced_turns IS 'model_turns, with each response''s context size and the prices that held for it';
COMMENT ON COLUMN priced_turns.is_turn IS 'False for a request made on the side, such as a summary, or for a total';

CREATE TABLE memories (
    name VARCHAR,
    digest VARCHAR,
    session_id VARCHAR,
    project VARCHAR,
    learned_at TIMESTAMP,
    content JSON
);
COMMENT ON TABLE memories IS 'What each memory file found in each session';
COMMENT ON COLUMN memories.name IS 'The file''s name';
COMMENT ON COLUMN memories.digest IS 'Changes with the file';
COMMENT ON COLUMN memories.learned_at IS 'Sessions that start after this time can recall it, UTC';
COMMENT ON COLUMN memories.content IS 'One of its rows; NULL in the row that stands for the session itself';

-- Both follow from the events, and are learnt again when the store is next opened.
DROP TABLE session_checks;
DROP TABLE session_fixes;

CREATE VIEW session_checks AS
SELECT
    session_id, project, min(learned_at) AS learned_at, content ->> 'action' AS action, content ->> 'name' AS name,
    content ->> 'command' AS command, (content ->> 'partial')::BOOLEAN AS partial
FROM memories
WHERE memories.name = 'session_checks' AND content IS NOT NULL
GROUP BY ALL;
COMMENT ON VIEW session_checks IS 'The rows of the memory session_checks: the checks that each session ran';

CREATE VIEW session_fixes AS
SELECT
    session_id, project, learned_at, content ->> 'error_signature' AS error_signature,
    content ->> 'failed_command' AS failed_command, content ->> 'fix' AS fix
FROM memories
WHERE name = 'session_fixes' AND content IS NOT NULL;
COMMENT ON VIEW session_fixes IS 'The rows of the memory session_fixes: errors that each session provably cleared';

ALTER TABLE findings ADD COLUMN moment VARCHAR DEFAULT 'after_turn';
ALTER TABLE findings ADD COLUMN listener VARCHAR DEFAULT 'agent';
ALTER TABLE findings ADD COLUMN moment_number BIGINT;
ALTER TABLE findings ADD COLUMN turns_at_stake BIGINT;
ALTER TABLE findings ADD COLUMN tokens_at_stake BIGINT;
ALTER TABLE findings ADD COLUMN dollars_at_stake DOUBLE;
COMMENT ON COLUMN findings.status IS
'delivered, withheld (by the holdout), trial, or deferred: it had to wait, and has a second row if it was said later';
COMMENT ON COLUMN findings.follow_up IS 'The follow and saves queries and the hit, as they were then';
COMMENT ON COLUMN findings.sequence_number IS 'The last call before it; 0 if there was none';
COMMENT ON COLUMN findings.moment IS 'When it was said: session_start, prompt, after_turn or stop';
COMMENT ON COLUMN findings.listener IS 'agent or person';
COMMENT ON COLUMN findings.moment_number IS 'Its row of moments, within the thread';
COMMENT ON COLUMN findings.turns_at_stake IS
'Later turns that following it would have removed; NULL with no saves query';
COMMENT ON COLUMN findings.tokens_at_stake IS 'The same in tokens, dropped context included';
COMMENT ON COLUMN findings.dollars_at_stake IS 'The same at list prices';

ALTER TABLE baseline_findings ADD COLUMN moment VARCHAR DEFAULT 'after_turn';
ALTER TABLE baseline_findings ADD COLUMN listener VARCHAR DEFAULT 'agent';
ALTER TABLE baseline_findings ADD COLUMN moment_number BIGINT;
ALTER TABLE baseline_findings ADD COLUMN turns_at_stake BIGINT;
ALTER TABLE baseline_findings ADD COLUMN tokens_at_stake BIGINT;
ALTER TABLE baseline_findings ADD COLUMN dollars_at_stake DOUBLE;

CREATE OR REPLACE VIEW coach_suggestions AS
SELECT
    suggestion_type, pattern_version, session_id, agent_id, sequence_number, tool_use_id, message,
    followed, model, project, suggested_at, host, moment, listener
FROM findings
WHERE status = 'delivered';
COMMENT ON VIEW coach_suggestions IS 'Advice that reached the agent or the person. Its columns are those of findings';

CREATE OR REPLACE VIEW silent_findings AS
SELECT
    suggestion_type, pattern_version, session_id, agent_id, sequence_number, tool_use_id, message,
    followed, model, project, suggested_at, host, status, moment, listener
FROM findings
WHERE status <> 'delivered';
COMMENT ON VIEW silent_findings IS 'Withheld, trial and deferred findings. Its columns are those of findings';

ALTER TABLE baseline_sessions ADD COLUMN parts VARCHAR[];
COMMENT ON COLUMN baseline_sessions.parts IS 'The parts of pattern_hits that are up to date for it';

CREATE TABLE pattern_hits (
    session_id VARCHAR,
    part VARCHAR,
    thread BIGINT,
    moment_number BIGINT,
    hit VARCHAR,
    hit_type VARCHAR,
    is_new BOOLEAN
);
COMMENT ON TABLE pattern_hits IS
'Raw hits in uncoached sessions, so that one changed pattern does not rerun the others';
COMMENT ON COLUMN pattern_hits.part IS 'A digest of the pattern and its settings';
COMMENT ON COLUMN pattern_hits.hit IS 'The pattern''s row, as JSON';
COMMENT ON COLUMN pattern_hits.hit_type IS 'That row''s type';
COMMENT ON COLUMN pattern_hits.is_new IS 'Whether the moment''s new calls alone give that row';
