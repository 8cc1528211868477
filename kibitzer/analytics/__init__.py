"""Backtests, reports and the ratchet."""
