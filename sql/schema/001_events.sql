CREATE TABLE schema_migrations (
    version INTEGER,
    applied_at TIMESTAMP
);
COMMENT ON TABLE schema_migrations IS 'The migrations applied to this file';
COMMENT ON COLUMN schema_migrations.version IS 'The migration''s number';
COMMENT ON COLUMN schema_migrations.applied_at IS 'When, UTC';

CREATE TABLE hook_events (
    session_id VARCHAR,
    agent_id VARCHAR,
    event_name VARCHAR,
    received_at TIMESTAMP,
    payload JSON,
    event_id VARCHAR,
    host VARCHAR,
    origin VARCHAR
);
COMMENT ON TABLE hook_events IS 'The record: every event, trimmed and redacted. Calls and sessions are derived from it';
COMMENT ON COLUMN hook_events.session_id IS 'The host''s session id';
COMMENT ON COLUMN hook_events.agent_id IS 'The subagent; NULL for the main agent';
COMMENT ON COLUMN hook_events.event_name IS 'Claude Code''s name for the event, whichever host sent it; or ModeChange';
COMMENT ON COLUMN hook_events.received_at IS 'When the hook ran, or the transcript''s time, UTC';
COMMENT ON COLUMN hook_events.payload IS 'What was kept of the event, and facts about the workspace at that time';
COMMENT ON COLUMN hook_events.event_id IS 'Unique among events';
COMMENT ON COLUMN hook_events.host IS 'claude, codex or gemini';
COMMENT ON COLUMN hook_events.origin IS 'import, or how the hook was wired';

CREATE TABLE tool_calls (
    session_id VARCHAR,
    agent_id VARCHAR,
    thread BIGINT,
    sequence_number BIGINT,
    turn_number BIGINT,
    prompt_number BIGINT,
    tool_use_id VARCHAR,
    message_id VARCHAR,
    called_at TIMESTAMP,
    tool_name VARCHAR,
    arguments JSON,
    input_hash BIGINT,
    actions VARCHAR[],
    path VARCHAR,
    file VARCHAR,
    file_kind VARCHAR,
    folder VARCHAR,
    command VARCHAR,
    bare_command VARCHAR,
    steps STRUCT(actions VARCHAR[], name VARCHAR, text VARCHAR, piped BOOLEAN, partial BOOLEAN)[],
    search_term VARCHAR,
    read_range VARCHAR,
    changed_lines BIGINT,
    renamed_from VARCHAR,
    renamed_to VARCHAR,
    outcome VARCHAR,
    failed BOOLEAN,
    error_class VARCHAR,
    error_signature VARCHAR,
    output VARCHAR,
    output_hash BIGINT,
    output_chars BIGINT,
    duration_ms BIGINT,
    fingerprint BIGINT,
    uses_tabs BOOLEAN,
    test_file VARCHAR,
    imports STRUCT(path VARCHAR, fingerprint BIGINT)[],
    host VARCHAR,
    model VARCHAR,
    mode VARCHAR,
    permission_mode VARCHAR,
    mode_switches BIGINT,
    project VARCHAR,
    prompt VARCHAR,
    open_todos BIGINT,
    offers JSON,
    declared_test_command VARCHAR,
    has_commit_hook BOOLEAN,
    outside_check_at TIMESTAMP,
    outside_failure VARCHAR,
    git_branch VARCHAR,
    git_dirty BOOLEAN,
    tags VARCHAR[],
    triggers VARCHAR[],
    new_calls BIGINT
);
COMMENT ON TABLE tool_calls IS 'One row per tool call';
COMMENT ON COLUMN tool_calls.session_id IS 'The host''s session id';
COMMENT ON COLUMN tool_calls.agent_id IS 'The subagent; NULL for the main agent';
COMMENT ON COLUMN tool_calls.thread IS 'One agent in one session';
COMMENT ON COLUMN tool_calls.sequence_number IS '1, 2, 3 and so on within the thread';
COMMENT ON COLUMN tool_calls.turn_number IS 'Calls made in parallel share a turn';
COMMENT ON COLUMN tool_calls.prompt_number IS
'How many prompts the person had given; fixed for a subagent at its start';
COMMENT ON COLUMN tool_calls.tool_use_id IS 'The host''s id for the call';
COMMENT ON COLUMN tool_calls.message_id IS 'The response that made the call, in model_turns; imported calls only';
COMMENT ON COLUMN tool_calls.called_at IS 'When the turn''s results came, UTC';
COMMENT ON COLUMN tool_calls.tool_name IS 'The host''s name for the tool';
COMMENT ON COLUMN tool_calls.arguments IS 'The tool''s input, cut short and redacted';
COMMENT ON COLUMN tool_calls.input_hash IS 'Equal for equal inputs';
COMMENT ON COLUMN tool_calls.actions IS
'What it did: read, search, edit, test, build, lint, commit and the others of sql/vocabulary';
COMMENT ON COLUMN tool_calls.path IS 'The file or folder that it worked on, absolute';
COMMENT ON COLUMN tool_calls.file IS 'The path within the worktree; NULL outside it';
COMMENT ON COLUMN tool_calls.file_kind IS 'code, test, prose, config or other';
COMMENT ON COLUMN tool_calls.folder IS 'The agent''s directory within the worktree; NULL at its root or outside it';
COMMENT ON COLUMN tool_calls.command IS 'The shell command';
COMMENT ON COLUMN tool_calls.bare_command IS 'The command without redirections and filters, as run from the root';
COMMENT ON COLUMN tool_calls.steps IS 'Its simple commands; partial means that it was given a path or a filter';
COMMENT ON COLUMN tool_calls.search_term IS 'What was searched for';
COMMENT ON COLUMN tool_calls.read_range IS 'all for a whole file, else the part that was read';
COMMENT ON COLUMN tool_calls.changed_lines IS 'Lines that an edit changed; 0 if they were all comments';
COMMENT ON COLUMN tool_calls.renamed_from IS 'The old name, when an edit only swapped one identifier';
COMMENT ON COLUMN tool_calls.renamed_to IS 'The new name';
COMMENT ON COLUMN tool_calls.outcome IS 'ok, error, denied or cancelled';
COMMENT ON COLUMN tool_calls.failed IS 'An error, or output that shows a failure whose exit code a pipe hid';
COMMENT ON COLUMN tool_calls.error_class IS 'Why it was not ok: edit_not_found, exit_code, user_declined and so on';
COMMENT ON COLUMN tool_calls.error_signature IS 'The line that names the error, without numbers';
COMMENT ON COLUMN tool_calls.output IS 'A few telling lines of an error or of shell output';
COMMENT ON COLUMN tool_calls.output_hash IS 'Equal for equal results';
COMMENT ON COLUMN tool_calls.output_chars IS 'The size of the result';
COMMENT ON COLUMN tool_calls.duration_ms IS 'Where the host says; in an import it includes any wait for permission';
COMMENT ON COLUMN tool_calls.fingerprint IS 'The file on disk after the call, blind to formatting; live calls only';
COMMENT ON COLUMN tool_calls.uses_tabs IS 'Whether an edited file is indented with tabs; live calls only';
COMMENT ON COLUMN tool_calls.test_file IS 'The test file that exists for an edited file; live calls only';
COMMENT ON COLUMN tool_calls.imports IS
'Files that an edited file imports, where they differ from when last seen; live calls only';
COMMENT ON COLUMN tool_calls.host IS 'claude, codex or gemini';
COMMENT ON COLUMN tool_calls.model IS 'The model''s name';
COMMENT ON COLUMN tool_calls.mode IS 'free, implement, test, docs, explore, or one of the user''s';
COMMENT ON COLUMN tool_calls.permission_mode IS 'The host''s own mode, such as plan';
COMMENT ON COLUMN tool_calls.mode_switches IS 'Switches so far in the session';
COMMENT ON COLUMN tool_calls.project IS 'The project''s main checkout';
COMMENT ON COLUMN tool_calls.prompt IS 'The start of the prompt being worked on';
COMMENT ON COLUMN tool_calls.open_todos IS 'Unfinished items on the agent''s to-do list';
COMMENT ON COLUMN tool_calls.offers IS 'For each capability that the agent has, the tool''s name';
COMMENT ON COLUMN tool_calls.declared_test_command IS 'The test command in the project''s manifests; live calls only';
COMMENT ON COLUMN tool_calls.has_commit_hook IS 'True if git has a pre-commit hook; live calls only';
COMMENT ON COLUMN tool_calls.outside_check_at IS 'blq''s latest run, from any terminal, UTC';
COMMENT ON COLUMN tool_calls.outside_failure IS 'What failed in that run';
COMMENT ON COLUMN tool_calls.git_branch IS 'From jetsam';
COMMENT ON COLUMN tool_calls.git_dirty IS 'From jetsam: whether anything is uncommitted';
COMMENT ON COLUMN tool_calls.tags IS
'Its actions and outcome, and any of failed, file_tool, rename, repeat, stale_import and mode';
COMMENT ON COLUMN tool_calls.triggers IS 'On a call after which advice can be heard: the tags since the last such call';
COMMENT ON COLUMN tool_calls.new_calls IS 'On the same call: how many calls that covers';

CREATE TABLE sessions (
    session_id VARCHAR,
    host VARCHAR,
    project VARCHAR,
    root VARCHAR,
    started_at TIMESTAMP,
    ended_at TIMESTAMP,
    calls BIGINT,
    prompts BIGINT,
    seen_live BOOLEAN,
    rules VARCHAR
);
COMMENT ON TABLE sessions IS 'One row per session';
COMMENT ON COLUMN sessions.session_id IS 'The host''s session id';
COMMENT ON COLUMN sessions.host IS 'claude, codex or gemini';
COMMENT ON COLUMN sessions.project IS 'The project''s main checkout';
COMMENT ON COLUMN sessions.root IS 'The worktree';
COMMENT ON COLUMN sessions.started_at IS 'The first event, UTC';
COMMENT ON COLUMN sessions.ended_at IS 'The latest event, UTC';
COMMENT ON COLUMN sessions.calls IS 'Tool calls, subagents'' included';
COMMENT ON COLUMN sessions.prompts IS 'Prompts from the person';
COMMENT ON COLUMN sessions.seen_live IS 'Whether a hook saw it';
COMMENT ON COLUMN sessions.rules IS 'Names the classification rules that its calls were derived by';

CREATE TABLE model_turns (
    session_id VARCHAR,
    agent_id VARCHAR,
    message_id VARCHAR,
    model VARCHAR,
    input_tokens BIGINT,
    output_tokens BIGINT,
    cache_write_tokens BIGINT,
    cache_read_tokens BIGINT,
    responded_at TIMESTAMP,
    turn_id VARCHAR
);
COMMENT ON TABLE model_turns IS 'One row per model response, from imported transcripts';
COMMENT ON COLUMN model_turns.session_id IS 'The host''s session id';
COMMENT ON COLUMN model_turns.agent_id IS 'The subagent; NULL for the main agent';
COMMENT ON COLUMN model_turns.message_id IS 'The response''s id';
COMMENT ON COLUMN model_turns.model IS 'The model''s name';
COMMENT ON COLUMN model_turns.input_tokens IS 'Input not read from or written to the cache';
COMMENT ON COLUMN model_turns.output_tokens IS 'Output, reasoning included';
COMMENT ON COLUMN model_turns.cache_write_tokens IS 'Input written to the cache';
COMMENT ON COLUMN model_turns.cache_read_tokens IS 'Input read from the cache';
COMMENT ON COLUMN model_turns.responded_at IS 'When, UTC';
COMMENT ON COLUMN model_turns.turn_id IS 'Unique among responses';

CREATE TABLE journal_offsets (
    journal VARCHAR,
    stored_bytes BIGINT,
    beginning VARCHAR
);
COMMENT ON TABLE journal_offsets IS 'How much of each journal has been stored';
COMMENT ON COLUMN journal_offsets.journal IS 'The file''s name';
COMMENT ON COLUMN journal_offsets.stored_bytes IS 'Where to go on from';
COMMENT ON COLUMN journal_offsets.beginning IS 'A hash of its first record, to notice a journal that was begun again';

CREATE TABLE imported_files (
    path_hash VARCHAR,
    stamp VARCHAR
);
COMMENT ON TABLE imported_files IS 'Transcripts as they were when last imported';
COMMENT ON COLUMN imported_files.path_hash IS 'Names the file without revealing it';
COMMENT ON COLUMN imported_files.stamp IS 'Its time and size';

CREATE TABLE forgotten (
    kind VARCHAR,
    hash VARCHAR,
    up_to TIMESTAMP
);
COMMENT ON TABLE forgotten IS 'Hashes of what was forgotten, so that an import does not bring it back';
COMMENT ON COLUMN forgotten.kind IS 'event, session, project or everything';
COMMENT ON COLUMN forgotten.hash IS 'Names it without revealing it';
COMMENT ON COLUMN forgotten.up_to IS 'Later activity is imported as usual, UTC';
