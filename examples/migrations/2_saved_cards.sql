ALTER TABLE customers RENAME COLUMN full_name TO name;
ALTER TABLE customers ADD COLUMN card_token text, ADD COLUMN card_expires date;
