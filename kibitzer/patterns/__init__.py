"""Pattern files and the sandbox that runs them."""
