-- A customer's latest orders.
SELECT c.name, c.email, latest.*
FROM customers c,
     LATERAL (SELECT id, status, placed_at FROM orders WHERE customer_id = c.id ORDER BY placed_at DESC LIMIT 5) latest
WHERE lower(c.email) = lower($1);

UPDATE orders SET status = 'cancelled' WHERE id = $1 AND status = 'placed' RETURNING id;

UPDATE customers SET email = $2 WHERE id = $1;
