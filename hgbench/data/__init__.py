"""The catalogue, downloads, the store and splits."""
