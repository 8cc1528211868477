-- What the profile and the choice of a lesson share. `signals` holds topics.toml and the user's own topics.

-- What in a call could point to a topic.
CREATE OR REPLACE TEMP MACRO signs_of(file, steps, failed, output) AS
[{'kind': 'files', 'name': lower(parse_filename(file))}]
|| [{'kind': 'programs', 'name': lower(split_part(step.name, ' ', 1))} FOR step IN coalesce(steps, [])]
|| [{'kind': 'errors', 'name': CASE WHEN failed THEN output END}];

CREATE OR REPLACE TEMP MACRO shows(kind, name, signal_kind, signal) AS
kind = signal_kind AND CASE kind
    WHEN 'errors' THEN contains(name, signal)
    WHEN 'packages' THEN lower(name) = lower(signal)
    ELSE lower(name) GLOB lower(signal)
END;

-- In "rust: go over lifetimes", only the label before the colon names a topic.
CREATE OR REPLACE TEMP MACRO mentions(text, topic) AS
regexp_matches(
    regexp_replace(lower(text), '^((?:\[.\] )?[^\s:]+): .*', '\1'),
    '(^|[^a-z0-9])' || regexp_escape(topic) || '($|[^a-z0-9])'
);
