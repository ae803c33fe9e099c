"""What a page does that takes several of the runtime's actions."""
