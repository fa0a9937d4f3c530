"""The search for blind spots."""
