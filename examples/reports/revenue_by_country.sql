SELECT c.country, count(DISTINCT c.id) AS customers, sum(l.quantity * l.price) AS revenue
FROM customers AS c
JOIN orders AS o ON o.customer_id = c.id
JOIN order_lines AS l ON l.order_id = o.id
WHERE o.placed_at >= date_trunc('year', now())
GROUP BY c.country
ORDER BY revenue DESC;
