"""Operating system utilities: paths, atomic writes, archives, timing and terminal output."""
