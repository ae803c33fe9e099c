"""A worker: it claims steps, calls their tools and keeps their leases."""
