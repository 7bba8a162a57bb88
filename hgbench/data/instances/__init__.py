"""Conversion of raw data to instances, shared by the catalogue's builders and the importers."""
