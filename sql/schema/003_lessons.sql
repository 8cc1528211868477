CREATE TABLE lessons (
    lesson_id VARCHAR,
    topic VARCHAR,
    level VARCHAR,
    title VARCHAR,
    body VARCHAR,
    angle VARCHAR,
    taught_at TIMESTAMP,
    session_id VARCHAR,
    project VARCHAR,
    feedback VARCHAR,
    feedback_at TIMESTAMP,
    starred BOOLEAN,
    shared_by VARCHAR
);
COMMENT ON TABLE lessons IS 'Lessons taught to the person. A copy of the lesson log, renewed when it changes';
COMMENT ON COLUMN lessons.lesson_id IS 'Its id';
COMMENT ON COLUMN lessons.topic IS 'Its topic';
COMMENT ON COLUMN lessons.level IS 'junior, mid, senior or cutting-edge';
COMMENT ON COLUMN lessons.title IS 'Its title';
COMMENT ON COLUMN lessons.body IS 'The card, in Markdown';
COMMENT ON COLUMN lessons.angle IS 'What prompted it; an angle is taught once per topic';
COMMENT ON COLUMN lessons.taught_at IS 'When, UTC';
COMMENT ON COLUMN lessons.session_id IS 'The host''s session id';
COMMENT ON COLUMN lessons.project IS 'The project''s main checkout';
COMMENT ON COLUMN lessons.feedback IS 'know, dont_know or NULL';
COMMENT ON COLUMN lessons.feedback_at IS 'When that was said, UTC';
COMMENT ON COLUMN lessons.starred IS 'Whether the person starred it';
COMMENT ON COLUMN lessons.shared_by IS 'The sender of an imported lesson';

CREATE TABLE lesson_profile (
    topic VARCHAR,
    confidence BIGINT
);
COMMENT ON TABLE lesson_profile IS 'How well the person knows each topic';
COMMENT ON COLUMN lesson_profile.topic IS 'The topic';
COMMENT ON COLUMN lesson_profile.confidence IS '0 to 10';
