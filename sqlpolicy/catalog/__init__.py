"""What a database holds: schemas, relations, functions, roles and their privileges."""
