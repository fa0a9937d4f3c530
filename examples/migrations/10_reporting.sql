CREATE SCHEMA reporting;

CREATE VIEW reporting.daily_sales AS
SELECT o.placed_at::date AS day, sum(l.quantity * l.price) AS revenue
FROM orders o
JOIN order_lines l ON l.order_id = o.id
WHERE o.status <> 'cancelled'
GROUP BY 1;
