-- An invented shop. Amounts are in cents.
CREATE TABLE orders (id TEXT PRIMARY KEY, customer TEXT NOT NULL, parcel TEXT NOT NULL);
CREATE TABLE lines (order_id TEXT NOT NULL, item TEXT NOT NULL, quantity INT NOT NULL, cents INT NOT NULL, damaged INT NOT NULL);
CREATE TABLE refunds (id INTEGER PRIMARY KEY, key TEXT UNIQUE NOT NULL, order_id TEXT NOT NULL, cents INT NOT NULL, reason TEXT NOT NULL, reversed INT NOT NULL DEFAULT 0);
CREATE TABLE outbox (id INTEGER PRIMARY KEY, key TEXT UNIQUE NOT NULL, customer TEXT NOT NULL, subject TEXT NOT NULL, body TEXT NOT NULL);
INSERT INTO orders VALUES
  ('A-1031', 'customer-3', 'delivered'),
  ('A-1032', 'customer-5', 'delivered'),
  ('A-1033', 'customer-8', 'delivered'),
  ('A-1034', 'customer-9', 'in transit'),
  ('A-1035', 'customer-11', 'delivered'),
  ('A-1036', 'customer-12', 'delivered'),
  ('A-1037', 'customer-13', 'delivered'),
  ('A-1038', 'customer-14', 'delivered'),
  ('A-1042', 'customer-17', 'delivered'),
  ('A-1043', 'customer-21', 'delivered'),
  ('A-1044', 'customer-24', 'delivered');
INSERT INTO lines VALUES
  ('A-1031', 'Glass carafe', 1, 2890, 1),
  ('A-1031', 'Tumbler', 4, 650, 0),
  ('A-1032', 'Dinner plate', 6, 1400, 3),
  ('A-1033', 'Table lamp', 1, 7400, 1),
  ('A-1034', 'Wall mirror', 1, 11900, 1),
  ('A-1035', 'Oak sideboard', 1, 86000, 0),
  ('A-1036', 'Wool rug', 1, 24000, 0),
  ('A-1037', 'Cast-iron pan', 1, 8900, 0),
  ('A-1038', 'Dining chair', 10, 9500, 0),
  ('A-1042', 'Stoneware teapot', 1, 4675, 1),
  ('A-1042', 'Teacup', 4, 1295, 2),
  ('A-1042', 'Linen tea towel', 2, 900, 0),
  ('A-1043', 'Two-seat sofa', 1, 124000, 0),
  ('A-1044', 'Kettle', 1, 8900, 1),
  ('A-1044', 'Espresso machine', 1, 28500, 0);
-- Sixty-one orders of one Monday, each by another customer. The last is a large one.
WITH RECURSIVE monday(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM monday WHERE n < 61)
INSERT INTO orders SELECT 'M-' || (2000 + n), 'customer-' || (100 + n), 'delivered' FROM monday;
INSERT INTO lines SELECT id, 'Bookcase', 1, iif(id = 'M-2061', 98000, 9800), 0 FROM orders WHERE id LIKE 'M-%';
