"""Every change of state. A function that takes a `Change` runs inside one; any other opens its own."""
