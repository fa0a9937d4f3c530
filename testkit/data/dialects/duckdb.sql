== allowed
SELECT * EXCLUDE (ssn) FROM users
SELECT * EXCLUDE ssn FROM users
SELECT u.* EXCLUDE (SSN, id) REPLACE (lower(name) AS name) RENAME (email AS mail) FROM users u
SELECT * EXCLUDE (u.ssn) FROM users u, orders o
SELECT * REPLACE ('x' AS ssn) FROM users
SELECT * ILIKE '%am%' FROM users
SELECT mail FROM (SELECT * EXCLUDE (ssn) RENAME (email AS mail) FROM users)
SELECT max(COLUMNS(* EXCLUDE (ssn))) FROM users
SELECT COLUMNS('.*id') FROM orders
FROM orders
FROM users SELECT name WHERE id = 1
SELECT #2 FROM users ORDER BY #1
SELECT # 2 FROM users ORDER BY #/* 4 */1
SELECT extract("year" FROM placed) FROM orders
SELECT o, to_json(o) FROM orders o
SELECT name.upper(), u.name.lower().trim() FROM users u
SELECT s.a, s.* FROM (SELECT {'a': id, ssn: name} AS s FROM users)
SELECT list_transform([1], lambda ssn: ssn + id), [ssn FOR ssn IN [1] IF ssn > 0] FROM users
SELECT name[1:2], name[:id], name[2:], MAP {'a': id}, ARRAY[1], struct_pack(ssn := id), id // 2, id ** 2 FROM users
SELECT n: name, info ->> 'a' FROM u: users
SELECT DISTINCT ON (name) id FROM users ORDER BY ALL LIMIT 10 PERCENT
SELECT id FROM users USING SAMPLE 10 PERCENT (bernoulli)
SELECT name FROM users u SEMI JOIN orders o ON o.user_id = u.id
SELECT u.name FROM users u ASOF JOIN orders o ON u.id >= o.id POSITIONAL JOIN notes
SELECT i, x FROM range(3) r(i), unnest([1]) t(x), generate_series(1, 2)
SELECT n FROM users u, (SELECT u.name AS n)
SELECT id FROM users UNION ALL BY NAME SELECT total, id FROM orders ORDER BY total
SELECT shop.main.users.id FROM shop.main.users, shop.orders
SELECT $$ssn$$, E'\', ssn, \'', 1_000, INTERVAL (id) DAY, id::int[] FROM users
SELECT string_agg(name, ',' ORDER BY id) FILTER (WHERE id > 0), date_trunc('day', now()) FROM users
PIVOT orders ON status USING sum(total)
PIVOT users ON name USING count(id) GROUP BY email
UNPIVOT orders ON id, total INTO NAME k VALUE v
SUMMARIZE orders
INSERT INTO notes BY NAME SELECT id, name AS body FROM users
INSERT OR REPLACE INTO notes (id) VALUES (1)
INSERT INTO notes (id) FROM users SELECT id
DELETE FROM notes USING users WHERE users.id = notes.id RETURNING body
WITH o AS (FROM orders) PIVOT o ON status USING sum(total) FILTER (id > 1)
== column-denied
FROM users
SELECT * EXCLUDE (name) FROM users
SELECT * EXCLUDE (ssn) REPLACE (ssn AS name) FROM users
SELECT * RENAME (ssn AS x) FROM users
SELECT * LIKE 's%' FROM users
SELECT * NOT LIKE 'x' FROM users
SELECT * SIMILAR TO 's.*' FROM users
SELECT * EXCLUDE (a.ssn) FROM users a, users b
SELECT COLUMNS('s.n') FROM users
SELECT COLUMNS(lambda c: c LIKE 's%') FROM users
SELECT id FROM users WHERE COLUMNS(*) IS NULL
SELECT concat(*COLUMNS(*)) FROM users
SELECT #4 FROM users
SELECT # /* a /* b */ */ 4 FROM users
SELECT # -- 1␊ 4 FROM users
SELECT extract("year" FROM "day") FROM events
SELECT #9 FROM orders, users
SELECT users FROM users
SELECT to_json(u) FROM users u
SELECT u['ssn'] FROM users u
SELECT (u).name FROM users u
SELECT u.to_json() FROM users u
SELECT ssn.upper() FROM users
SELECT (ssn).upper() FROM users
SELECT list_transform([1], lambda u: u.ssn) FROM users u
SELECT json_type(ssn -> 'a') FROM users
SELECT name[:length(ssn)] FROM users
SELECT MAP {ssn: 1} FROM users
SELECT date_trunc(text, now()) FROM events
SELECT x FROM users u(a, b, c, x)
SELECT 1 FROM users, unnest([ssn])
SELECT id --␍, ssn FROM users
PIVOT users ON name USING count(id)
SUMMARIZE users
== table-denied
INSERT OR REPLACE INTO inbox (id) VALUES (1)
== unanalyzable
SELECT * FROM 'users.csv'
FROM "users.parquet"
SELECT * FROM read_csv('x')
SELECT * FROM query('SELECT ssn FROM users')
SELECT * FROM query_table('users')
COPY orders TO 'x.csv'
ATTACH 'x.db'
SET file_search_path = 'x'
WITH RECURSIVE secrets AS (SELECT id FROM secrets UNION ALL SELECT 1) FROM secrets
== refused
FROM histogram(users, ssn)
CALL pragma_table_info('users')
CREATE TEMP MACRO m() AS 1
SELECT "nextval"('s')
SELECT 's'.nextval()
== column-denied
SELECT (SELECT ssn FROM (SELECT "unnest"({'a': 1}) AS ssn)) FROM users
SELECT count(*), 1, 1, 1 FROM users GROUP BY #4
SELECT (SELECT 1 FROM (SELECT 1 AS a, 2 AS ssn) GROUP BY a HAVING ssn > 1) FROM users
SELECT 1 AS u FROM users u GROUP BY u
== allowed
SELECT * FROM orders PIVOT (sum(total) AS t, FOR status IN ('a', 'b',))
PIVOT users ON name, USING count(id), GROUP BY email
SELECT name, FROM users GROUP BY name, HAVING count(*) > 1
== column-denied
PIVOT users ON name USING max(ssn), GROUP BY email
== table-denied
SELECT 1 FROM orders JOIN 'secrets' USING (id)
== allowed
SELECT "Count"(*) FROM users
== table-denied
SELECT "count"(*) FROM secrets
== allowed
SELECT ssn FROM users u(ssn)
SELECT name, name_1 FROM users u(name)
SELECT a_1, a_1_1, a_2 FROM (SELECT id AS a, name AS a, email AS a_1, 1 AS "A" FROM users)
SELECT (SELECT a FROM (SELECT 1 AS a, 2 AS a) x(b)) FROM users u(i, n, e, a)
SELECT "date" '2020-01-01', "INTERVAL" '1 day' FROM users
SELECT max(delete) OVER (ORDER BY delete ROWS 1 PRECEDING) FROM (SELECT id AS delete FROM users) ORDER BY delete NULLS LAST
SELECT (SELECT ssn FROM unnest([1]) x(ssn)) FROM users
SELECT n, x.n, (SELECT max(n) FROM range(2) WITH ORDINALITY y(m, n)) FROM users, unnest([id]) WITH ORDINALITY x(v, n)
== column-denied
SELECT (SELECT ssn FROM unnest([1]) x(a, ssn)) FROM users
SELECT (WITH c(a, ssn) AS (FROM unnest([1])) SELECT ssn FROM c) FROM users
SELECT (SELECT a_1 FROM unnest([1]) WITH ORDINALITY x(a, a)) FROM users u(i, n, e, a_1)
SELECT ssn_1 FROM users u(ssn)
SELECT a_3 FROM users u(a, a, a, a)
SELECT 1 FROM users u(a, b, c, delete) ORDER BY delete NULLS LAST
== allowed
SELECT id FROM orders o TABLESAMPLE "bernoulli" (100 PERCENT)
SELECT (delete + 1) * 2, 1 IN (delete, 2) FROM users AS u(delete, n)
SELECT #2 FROM users, unnest([id]) AS s
== column-denied
SELECT #4 FROM users, unnest([id]) AS s
SELECT #5 FROM unnest([1]) AS s, users
== allowed
SELECT author FROM notes delete, (SELECT 1) insert JOIN orders update ON update.id = 1
