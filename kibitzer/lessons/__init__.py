"""Short lessons for the human."""

from pathlib import Path

# The one source of the MCP prompt and of the skill.
INSTRUCTIONS = Path(__file__).with_name("instructions.md")
