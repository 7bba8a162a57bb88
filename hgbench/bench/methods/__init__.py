"""Method discovery, source snapshots, settings and contract checks."""
