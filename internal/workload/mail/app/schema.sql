-- Times are Unix seconds.

CREATE TABLE IF NOT EXISTS accounts (
    id      INTEGER PRIMARY KEY,
    address TEXT NOT NULL UNIQUE COLLATE NOCASE,
    salt    BLOB NOT NULL,
    hash    BLOB NOT NULL
);

-- A message's place in a folder. The id is made of the account, the folder and the UID.
CREATE TABLE IF NOT EXISTS entries (
    id       INTEGER PRIMARY KEY,
    message  INTEGER NOT NULL, -- in an account, a later one has a higher id
    bytes    INTEGER NOT NULL,
    flags    INTEGER NOT NULL,
    received INTEGER NOT NULL
);

-- The entries with which every step starts. Their messages are in the packs.
CREATE TABLE IF NOT EXISTS stock (
    id       INTEGER PRIMARY KEY,
    message  INTEGER NOT NULL,
    bytes    INTEGER NOT NULL,
    flags    INTEGER NOT NULL,
    received INTEGER NOT NULL
);

-- The other tables are empty when a step starts.

CREATE TABLE IF NOT EXISTS folders (
    id       INTEGER PRIMARY KEY,
    last_uid INTEGER NOT NULL
);

CREATE TABLE IF NOT EXISTS messages (
    id          INTEGER PRIMARY KEY,
    name        TEXT NOT NULL, -- its Message-ID
    fingerprint INTEGER NOT NULL, -- as it arrived
    holders     INTEGER NOT NULL, -- its entries; the body goes with the last
    freed       INTEGER -- the length that the body had then
);
CREATE INDEX IF NOT EXISTS messages_by_name ON messages (name);

-- A whole message, header and all, with the message's id.
CREATE TABLE IF NOT EXISTS bodies (
    id   INTEGER PRIMARY KEY,
    data BLOB
);

-- The entries that were deleted or expired. Delivery writes nothing here, so it cannot vouch for itself.
CREATE TABLE IF NOT EXISTS departures (
    message INTEGER NOT NULL,
    account INTEGER NOT NULL,
    times   INTEGER NOT NULL,
    PRIMARY KEY (message, account)
) WITHOUT ROWID;
