"""Rendering of tables, plots, pages and cards. Nothing here computes a score."""
