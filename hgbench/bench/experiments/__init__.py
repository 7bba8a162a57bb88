"""Tuning, studies and comparisons."""
