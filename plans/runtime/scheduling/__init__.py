"""What follows from a change by itself: steps are bound and evaluated, and the plan is accepted."""
