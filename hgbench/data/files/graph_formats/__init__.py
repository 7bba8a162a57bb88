"""Readers of GraphML, GEXF, GML and edge lists. Each lists the content that it does not return."""
