"""One file that holds a whole installation, and that either database and every later release can read."""
