"""The public functions that do what the commands do."""
