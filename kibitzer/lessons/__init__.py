"""Short lessons for the human."""
