"""What a gate shows to tell a right call from a wrong one: what was asked, what was read, and what was done before."""
