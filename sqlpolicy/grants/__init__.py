"""The life of a policy: where it comes from, how it changes, how it is enforced, and what of it is used."""
