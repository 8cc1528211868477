-- summary = "Per pattern and version: how often advice was followed, against how often that happens anyway."

FROM follow_rates()
ORDER BY suggested DESC, base_known DESC, suggestion_type, pattern_version, slice;
