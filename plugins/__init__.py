"""The built-in methods. They enter by the same entry point as any other plugin."""
