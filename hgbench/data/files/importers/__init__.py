"""Convert user files to stored datasets, with one module for each input format."""
