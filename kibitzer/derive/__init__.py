"""From events to calls, prompts and moments."""
