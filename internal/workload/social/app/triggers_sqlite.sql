CREATE TRIGGER IF NOT EXISTS tagged AFTER INSERT ON taggings BEGIN
    UPDATE tags SET uses = uses + 1 WHERE id = new.tag;
END;
CREATE TRIGGER IF NOT EXISTS untagged AFTER DELETE ON taggings BEGIN
    UPDATE tags SET uses = uses - 1 WHERE id = old.tag;
END;
