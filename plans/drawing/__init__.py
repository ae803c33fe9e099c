"""A graph as SVG. Start at `plans.drawing.draw.draw`.

Nothing is imported here, because the process that runs Graphviz loads this package and must start quickly.
"""
