"""A SQL-first coach for coding agents. The Python API is `kibitzer.api`."""
