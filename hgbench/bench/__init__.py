"""Finding methods, running them, and turning their results into tables."""
