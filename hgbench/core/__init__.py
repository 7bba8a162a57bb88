"""The graph type, datasets, tasks, methods and metrics, on which all other packages depend."""
