"""Facts about the machine, recorded with an event so that a backtest sees what the coach saw."""
