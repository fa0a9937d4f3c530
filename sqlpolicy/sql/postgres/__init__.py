"""The PostgreSQL front end, on the server's own parser."""
