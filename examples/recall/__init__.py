"""A lead hands the two halves of a product recall to helpers."""
