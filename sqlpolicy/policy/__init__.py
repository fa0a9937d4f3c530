"""Policies: how they are read, and the decision."""
