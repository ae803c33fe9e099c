-- An invented catalogue of invented brands. `days` is how long delivery takes.
CREATE TABLE trousers (sku TEXT PRIMARY KEY, brand TEXT NOT NULL, name TEXT NOT NULL, smallest INT NOT NULL, largest INT NOT NULL, price INT NOT NULL, days INT NOT NULL);
CREATE TABLE customers (id TEXT PRIMARY KEY, last_size INT NOT NULL);
CREATE TABLE purchases (id INTEGER PRIMARY KEY, key TEXT UNIQUE NOT NULL, customer TEXT NOT NULL, sku TEXT NOT NULL, size INT NOT NULL, price INT NOT NULL);
INSERT INTO trousers VALUES
  ('T-1', 'Examplewear', 'Canvas chinos', 28, 38, 64, 2),
  ('T-2', 'Mockstitch', 'Corduroy trousers', 28, 38, 58, 9),
  ('T-3', 'Fauxberry', 'Twill trousers', 28, 36, 49, 3),
  ('T-4', 'Samplecloth', 'Linen trousers', 28, 36, 72, 4),
  ('T-5', 'Mockstitch', 'Work trousers', 28, 34, 55, 1);
INSERT INTO customers VALUES ('customer-17', 32);
