"""Runs a checked query on each kind of database. Other packages use it through `guard.execution`."""
