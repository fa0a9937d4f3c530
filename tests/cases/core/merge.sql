-- needs: INSERT (country) ON countries; INSERT (region) ON countries; SELECT (country) ON countries; SELECT (country) ON users; SELECT (ssn) ON users
MERGE INTO countries c USING users u ON c.country = u.country WHEN NOT MATCHED THEN INSERT (country, region) VALUES (country, ssn)

-- needs: DELETE ON countries; INSERT (country) ON countries; SELECT (name) ON users; SELECT (region) ON countries; SELECT (tax) ON countries
MERGE INTO countries c USING (SELECT name FROM users) s ON c.region = s.name WHEN MATCHED AND c.tax > 0 THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (s.name)
