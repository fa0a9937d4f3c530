- id: sqlpolicy
  name: sqlpolicy
  description: Check SQL against the role grants in sqlpolicy.yaml.
  entry: sqlpolicy lint
  language: python
  # A change to the policy or to a migration can break a query that the commit does not touch.
  always_run: true
  pass_filenames: false
