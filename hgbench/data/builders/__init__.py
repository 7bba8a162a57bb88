"""Builders, which convert source files to graphs. Each catalogue entry names one module."""
