"""Cached arrays, and the snapshots of source code that decide whether cached work is valid."""
