"""Backtests, replay, reports, the audit and the ratchet."""
