"""Rewrites of a PostgreSQL statement and its database that keep the statement's meaning.

None asks sqlpolicy's resolver, so that they can test it. Each goes by the parse tree, and where that leaves a doubt it
makes no change.
"""
