WITH sold AS (
    SELECT isbn, sum(quantity) AS copies FROM order_lines GROUP BY isbn
)
SELECT title, author, copies, rank() OVER (ORDER BY copies DESC)
FROM books JOIN sold USING (isbn)
ORDER BY copies DESC
LIMIT 10;

SELECT * FROM reporting.daily_sales WHERE day > current_date - 30;
