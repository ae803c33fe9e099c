"""Reading where a plan stands. Nothing here changes anything."""
