"""Tools for maintainers: generated pages, dataset pins and checks, reruns, tagger training."""
