"""The routes for gates and for reviewing versions."""
