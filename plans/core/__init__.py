"""What plans and policies mean, as plain functions and data. Nothing here imports Django."""
