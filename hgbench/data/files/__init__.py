"""Table readers, importers and the exporter for user files."""
