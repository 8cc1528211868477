"""The process that the host starts for every event."""
