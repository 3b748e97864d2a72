-- Times are Unix seconds. A picture has two images; one of 0 bytes does not exist.

CREATE TABLE IF NOT EXISTS towns (
    id   INTEGER PRIMARY KEY,
    name TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS people (
    id              INTEGER PRIMARY KEY,
    town            INTEGER NOT NULL,
    login           TEXT NOT NULL UNIQUE,
    salt            BLOB NOT NULL,
    hash            BLOB NOT NULL,
    name            TEXT NOT NULL,
    address         TEXT NOT NULL,
    about           TEXT NOT NULL,
    picture         INTEGER NOT NULL,
    thumbnail_bytes INTEGER NOT NULL,
    thumbnail_crc   INTEGER NOT NULL,
    display_bytes   INTEGER NOT NULL,
    display_crc     INTEGER NOT NULL
);

CREATE TABLE IF NOT EXISTS friendships (
    id     INTEGER PRIMARY KEY,
    person INTEGER NOT NULL,
    friend INTEGER NOT NULL
);
CREATE INDEX IF NOT EXISTS friendships_by_person ON friendships (person);

CREATE TABLE IF NOT EXISTS events (
    id              INTEGER PRIMARY KEY,
    town            INTEGER NOT NULL,
    host            INTEGER NOT NULL,
    starts          INTEGER NOT NULL,
    title           TEXT NOT NULL,
    venue           TEXT NOT NULL,
    tags            TEXT NOT NULL, -- the names of its taggings, between spaces, so that a list needs one query
    description     TEXT NOT NULL,
    picture         INTEGER NOT NULL,
    thumbnail_bytes INTEGER NOT NULL,
    thumbnail_crc   INTEGER NOT NULL,
    display_bytes   INTEGER NOT NULL,
    display_crc     INTEGER NOT NULL
);
CREATE INDEX IF NOT EXISTS events_by_date ON events (town, starts);

CREATE TABLE IF NOT EXISTS attendances (
    id     INTEGER PRIMARY KEY,
    event  INTEGER NOT NULL,
    person INTEGER NOT NULL
);
CREATE INDEX IF NOT EXISTS attendances_by_event ON attendances (event);
CREATE INDEX IF NOT EXISTS attendances_by_person ON attendances (person);

CREATE TABLE IF NOT EXISTS comments (
    id     INTEGER PRIMARY KEY,
    event  INTEGER NOT NULL,
    author INTEGER NOT NULL,
    at     INTEGER NOT NULL,
    text   TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS comments_by_event ON comments (event);

CREATE TABLE IF NOT EXISTS tags (
    id   INTEGER PRIMARY KEY,
    town INTEGER NOT NULL,
    name TEXT NOT NULL,
    uses INTEGER NOT NULL DEFAULT 0, -- its taggings, which the triggers count
    UNIQUE (town, name)
);

CREATE TABLE IF NOT EXISTS taggings (
    id     INTEGER PRIMARY KEY,
    tag    INTEGER NOT NULL,
    event  INTEGER NOT NULL,
    starts INTEGER NOT NULL -- the event's, so that a search need not sort
);
CREATE INDEX IF NOT EXISTS taggings_by_date ON taggings (tag, starts);
