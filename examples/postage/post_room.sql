CREATE TABLE files (path TEXT PRIMARY KEY, text TEXT NOT NULL);
INSERT INTO files VALUES ('postage.py', 'FREE_FROM = 50
STANDARD = 4.99


def postage(order):
    """Orders of $50 or more go free."""
    if order.total > FREE_FROM:
        return 0
    return STANDARD
');
CREATE TABLE refunds (key TEXT PRIMARY KEY, order_id TEXT NOT NULL, cents INTEGER NOT NULL);
CREATE TABLE notices (key TEXT PRIMARY KEY, way TEXT NOT NULL)
