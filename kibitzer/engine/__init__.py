"""Pattern and memory files, the sandbox that runs them, pacing and messages."""
