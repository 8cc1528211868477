"""Wiring Kibitzer into a host, and checking that it works."""
