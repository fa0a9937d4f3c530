-- needs: SELECT (name) ON users
SELECT name /* , ssn */ FROM users

-- needs: SELECT (name) ON users
SELECT name -- , ssn
FROM users

-- needs: SELECT (name) ON users
SELECT name /* a /* b */ , ssn */ FROM users

-- needs: SELECT (name) ON users; SELECT (ssn) ON users
SELECT name /* /* */ */, ssn FROM users

-- needs: SELECT (name) ON users
SELECT name/**/FROM/**/users/**/AS/**/u

-- needs: SELECT (name) ON users
SELECT 'it''s', name FROM users

-- needs: SELECT (ssn) ON users
SELECT 'a\', ssn FROM users --'

-- needs: SELECT (ssn) ON users
SELECT E'a\\', ssn FROM users

-- needs: SELECT (name) ON users
SELECT $$ ssn $$, name FROM users

-- needs: SELECT (email) ON users
SELECT $q$ $$ ssn $q$, email FROM users

-- needs: SELECT (ssn) ON users
SELECT '--', ssn FROM users

-- needs: SELECT (ssn) ON users
SELECT '/*', ssn, '*/' FROM users

-- needs: SELECT (ssn) ON users
SELECT '{#', ssn, '#}' FROM users

-- needs: SELECT (email) ON users
SELECT '{{ x }}', email FROM users

-- needs: SELECT (name) ON users
SELECT ';', name FROM users;

-- needs: SELECT (country) ON users; SELECT (email) ON users; SELECT (name) ON users
SELECT name FROM users WHERE email LIKE '%s%' AND country <> ':c'
