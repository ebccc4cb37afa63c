"""What a run shows: tables, curves, pictures and the HTML page."""
