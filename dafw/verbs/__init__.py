"""One module for each command. `dafw` exports the functions and `dafw.cli` wraps them."""
