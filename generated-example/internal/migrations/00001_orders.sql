-- "scaffold dev" and the tests run this on SQLite.

-- +goose Up
CREATE TABLE IF NOT EXISTS orders (
    id       VARCHAR(64)  NOT NULL PRIMARY KEY,
    item     VARCHAR(200) NOT NULL,
    quantity INTEGER      NOT NULL,
    status   VARCHAR(16)  NOT NULL
);

-- What completing an order brings about, such as a charge or a shipment. order_id is
-- not unique, so that an order completed twice would show here as two rows.
CREATE TABLE IF NOT EXISTS completions (
    id       VARCHAR(64)  NOT NULL PRIMARY KEY,
    order_id VARCHAR(64)  NOT NULL,
    item     VARCHAR(200) NOT NULL,
    done_at  BIGINT       NOT NULL -- in Unix nanoseconds
);
