CREATE TABLE customers (
    id            bigserial PRIMARY KEY,
    full_name     text NOT NULL,
    email         text NOT NULL UNIQUE,
    country       char(2) NOT NULL,
    password_hash text NOT NULL,
    created_at    timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE books (
    isbn   text PRIMARY KEY,
    title  text NOT NULL,
    author text NOT NULL,
    price  numeric(8, 2) NOT NULL,
    stock  int NOT NULL DEFAULT 0 CHECK (stock >= 0)
);

CREATE TABLE orders (
    id          bigserial PRIMARY KEY,
    customer_id bigint NOT NULL REFERENCES customers,
    status      text NOT NULL DEFAULT 'placed',
    placed_at   timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE order_lines (
    order_id bigint REFERENCES orders,
    isbn     text REFERENCES books,
    quantity int NOT NULL,
    price    numeric(8, 2) NOT NULL,
    PRIMARY KEY (order_id, isbn)
);
