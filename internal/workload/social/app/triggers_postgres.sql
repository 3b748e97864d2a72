CREATE FUNCTION count_uses() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF TG_OP = 'INSERT' THEN
        UPDATE tags SET uses = uses + n FROM (SELECT tag, count(*) AS n FROM changed GROUP BY tag) c WHERE id = c.tag;
    ELSE
        UPDATE tags SET uses = uses - n FROM (SELECT tag, count(*) AS n FROM changed GROUP BY tag) c WHERE id = c.tag;
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER tagged AFTER INSERT ON taggings REFERENCING NEW TABLE AS changed EXECUTE FUNCTION count_uses();
CREATE TRIGGER untagged AFTER DELETE ON taggings REFERENCING OLD TABLE AS changed EXECUTE FUNCTION count_uses();
