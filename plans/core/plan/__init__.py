"""The plan document, its graph, and the patch and diff between its versions."""
