INSERT INTO customers (name, email, country, password_hash) VALUES ($1, $2, $3, $4)
ON CONFLICT (email) DO NOTHING
RETURNING id;

WITH placed AS (
    INSERT INTO orders (customer_id) VALUES ($1) RETURNING id
), taken AS (
    UPDATE books SET stock = stock - $3 WHERE isbn = $2 RETURNING isbn, price
)
INSERT INTO order_lines SELECT placed.id, taken.isbn, $3, taken.price FROM placed, taken;
