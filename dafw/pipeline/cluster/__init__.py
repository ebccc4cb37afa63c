"""Running a plan on Ray. Only `dafw sweep` imports this."""
