-- Applied at every start, by every replica, so each statement must be safe to repeat.
-- A semicolon ends a statement, even in a comment.
-- "scaffold dev" and the tests run this on SQLite.

CREATE TABLE IF NOT EXISTS orders (
    id       VARCHAR(64)  NOT NULL PRIMARY KEY,
    item     VARCHAR(200) NOT NULL,
    quantity INTEGER      NOT NULL,
    status   VARCHAR(16)  NOT NULL,
    repeats  INTEGER      NOT NULL DEFAULT 0 -- deliveries after the one that completed it
);

-- What completing an order brings about, such as a charge or a shipment. order_id is
-- not unique, so that an order completed twice would show here as two rows.
CREATE TABLE IF NOT EXISTS completions (
    id           VARCHAR(64) NOT NULL PRIMARY KEY,
    order_id     VARCHAR(64) NOT NULL,
    completed_at TIMESTAMP   NOT NULL DEFAULT CURRENT_TIMESTAMP
);
