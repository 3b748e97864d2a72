-- Times are Unix seconds, and amounts are cents.

CREATE TABLE IF NOT EXISTS customers (
    id      INTEGER PRIMARY KEY,
    login   TEXT NOT NULL UNIQUE,
    salt    BLOB NOT NULL,
    hash    BLOB NOT NULL,
    name    TEXT NOT NULL,
    address TEXT NOT NULL,
    phone   INTEGER NOT NULL,
    card    INTEGER NOT NULL
);

CREATE TABLE IF NOT EXISTS products (
    id       INTEGER PRIMARY KEY,
    title    TEXT NOT NULL,
    actor    TEXT NOT NULL,
    category TEXT NOT NULL,
    price    INTEGER NOT NULL
);
CREATE INDEX IF NOT EXISTS products_by_actor ON products (actor, id);
CREATE INDEX IF NOT EXISTS products_by_category ON products (category, id);

CREATE TABLE IF NOT EXISTS title_words (
    id      INTEGER PRIMARY KEY,
    word    TEXT NOT NULL,
    product INTEGER NOT NULL
);
CREATE INDEX IF NOT EXISTS title_words_by_word ON title_words (word, product);

-- One row for each product, with its id. The step has sold opening + received - on_hand.
CREATE TABLE IF NOT EXISTS stock (
    id       INTEGER PRIMARY KEY,
    opening  INTEGER NOT NULL,
    received INTEGER NOT NULL,
    on_hand  INTEGER NOT NULL CHECK (on_hand >= 0)
);

CREATE TABLE IF NOT EXISTS reviews (
    id       INTEGER PRIMARY KEY,
    product  INTEGER NOT NULL,
    customer INTEGER NOT NULL,
    at       INTEGER NOT NULL,
    stars    INTEGER NOT NULL,
    text     TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS reviews_by_product ON reviews (product, id, stars);

CREATE TABLE IF NOT EXISTS orders (
    id       INTEGER PRIMARY KEY,
    customer INTEGER NOT NULL,
    front    INTEGER NOT NULL, -- 0 if it came through none
    at       INTEGER NOT NULL,
    net      INTEGER NOT NULL,
    tax      INTEGER NOT NULL,
    total    INTEGER NOT NULL
);
CREATE INDEX IF NOT EXISTS orders_by_customer ON orders (customer, id);

-- A line's id is 16 times its order's, plus its position. That spares the writer an index.
CREATE TABLE IF NOT EXISTS order_lines (
    id      INTEGER PRIMARY KEY,
    product INTEGER NOT NULL,
    units   INTEGER NOT NULL,
    price   INTEGER NOT NULL -- of one unit
);
