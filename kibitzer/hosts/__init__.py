"""One adapter per coding agent. Everything else sees one event shape."""
