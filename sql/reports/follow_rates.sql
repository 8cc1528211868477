-- summary = "Per pattern and version: how often advice was followed, against how often that happens anyway."

FROM follow_rates()
WHERE getvariable('pattern') IS NULL OR suggestion_type = getvariable('pattern')
ORDER BY suggested DESC, dollars_at_stake DESC NULLS LAST, base_known DESC, suggestion_type, pattern_version, slice;
