"""Files to findings."""
