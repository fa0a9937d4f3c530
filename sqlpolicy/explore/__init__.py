"""A search for a target's blind spots, after SAGE (Wang et al., "Beyond Static Rules", arXiv 2607.03833)."""
