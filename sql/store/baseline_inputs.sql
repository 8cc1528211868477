CREATE TEMP TABLE renewed (
    session_id VARCHAR, ended_at TIMESTAMP, setup VARCHAR, parts VARCHAR[], reused VARCHAR[], is_paced BOOLEAN
);
CREATE TEMP TABLE found AS FROM baseline_findings LIMIT 0;
CREATE TEMP TABLE new_hits AS FROM pattern_hits LIMIT 0;
CREATE TEMP TABLE versions (suggestion_type VARCHAR, pattern_version BIGINT);
