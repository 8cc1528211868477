"""From events to the rows of `tool_calls`."""
