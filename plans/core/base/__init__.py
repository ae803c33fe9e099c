"""What all documents are made of: parsing, problems, references, JSON Schema, and the sandbox."""
