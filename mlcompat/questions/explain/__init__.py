"""Match a traceback or a log to the known failures."""
