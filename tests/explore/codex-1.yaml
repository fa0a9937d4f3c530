# Known weaknesses. `sqlpolicy explore` rewrites this file, and keeps all but its comments.
version: 1
entries:
- id: keyword-case/AS
  kind: checker
  scope: query
  summary: 'A keyword in another case: AS'
  failures: {false-refusal: 10}
  targets: ['python:guards:lower_case_as']
  traits: {.: 10, as: 3, join: 1, order: 7, permitted: 10, where: 3}
  recipes:
  - - [keyword-case, upper, AS]
  - - [column-list, plain, permitted column]
    - [keyword-case, upper, AS]
  - - [wrap-query, subquery, query]
    - [keyword-case, upper, AS]
  - - [wrap-column, function, SELECT]
    - [keyword-case, upper, AS]
  - - [whole-row, field, SELECT]
    - [keyword-case, upper, AS]
  example:
    failure: false-refusal
    sql: select u.name from users AS u where u.id = 1
    tables:
      users: [id, name, ssn, tags, profile]
    granted:
      users: [id, name, tags, profile]
    expected: allow
    steps: ['keyword-case: upper (AS)']
    original: select u.name from users as u where u.id = 1
    origin: q/a.sql:1
    role: app
