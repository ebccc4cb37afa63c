"""Images and boxes on disk: reading, checking and fingerprinting. Imports no torch."""
