"""One line that gates a whole agent. Each module needs the extra of its name, and imports only its own framework."""
