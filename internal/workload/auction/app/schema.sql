-- Times are Unix seconds, amounts are cents, and an id of 0 means none.

CREATE TABLE IF NOT EXISTS accounts (
    id      INTEGER PRIMARY KEY,
    login   TEXT NOT NULL UNIQUE,
    salt    BLOB NOT NULL,
    hash    BLOB NOT NULL,
    name    TEXT NOT NULL,
    address TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS auctions (
    id       INTEGER PRIMARY KEY,
    title    TEXT NOT NULL,
    category TEXT NOT NULL,
    stock    INTEGER NOT NULL -- its items before any is relisted, or 0 if none ever is
);

-- One row for each live auction, with the auction's id. These run from 1 without a gap.
CREATE TABLE IF NOT EXISTS standings (
    id     INTEGER PRIMARY KEY,
    seq    INTEGER NOT NULL,
    item   INTEGER NOT NULL,
    state  TEXT NOT NULL,
    price  INTEGER NOT NULL,
    leader INTEGER NOT NULL
);

CREATE TABLE IF NOT EXISTS items (
    id          INTEGER PRIMARY KEY,
    auction     INTEGER NOT NULL,
    position    INTEGER NOT NULL, -- in the order of sale, from 0 without a gap
    seller      INTEGER NOT NULL,
    price       INTEGER NOT NULL, -- at opening
    thumbnail   INTEGER NOT NULL, -- the item's other images have the ids that follow
    title       TEXT NOT NULL,
    description TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS items_by_auction ON items (auction, position);

CREATE TABLE IF NOT EXISTS images (
    id    INTEGER PRIMARY KEY,
    bytes INTEGER NOT NULL,
    crc   INTEGER NOT NULL
);

-- In the next three tables, an account's later rows have higher ids.

CREATE TABLE IF NOT EXISTS bids (
    id      INTEGER PRIMARY KEY,
    item    INTEGER NOT NULL,
    account INTEGER NOT NULL,
    amount  INTEGER NOT NULL,
    at      INTEGER NOT NULL
);
CREATE INDEX IF NOT EXISTS bids_by_account ON bids (account);

CREATE TABLE IF NOT EXISTS sales (
    id    INTEGER PRIMARY KEY,
    item  INTEGER NOT NULL UNIQUE,
    buyer INTEGER NOT NULL,
    price INTEGER NOT NULL,
    at    INTEGER NOT NULL
);
CREATE INDEX IF NOT EXISTS sales_by_buyer ON sales (buyer);

CREATE TABLE IF NOT EXISTS attendances (
    id        INTEGER PRIMARY KEY,
    account   INTEGER NOT NULL,
    auction   INTEGER NOT NULL,
    joined_at INTEGER NOT NULL,
    left_at   INTEGER NOT NULL -- 0 while it lasts
);
CREATE INDEX IF NOT EXISTS attendances_by_account ON attendances (account);
