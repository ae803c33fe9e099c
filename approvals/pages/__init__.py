"""The pages on which people decide: the inbox, a gate, and the open gates of a plan."""
