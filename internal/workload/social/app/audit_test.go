package app

import (
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"tilemark/internal/record"
	"tilemark/internal/workload"
	"tilemark/internal/workload/social/wire"
	"tilemark/internal/workload/workloadtest"
)

// acknowledged returns the write that a page confirms.
func acknowledged(t *testing.T, kind, page string) record.Write {
	t.Helper()
	id, err := strconv.ParseInt(path.Base(first(canonical, page)), 10, 64)
	must(t, err)
	crc, err := strconv.ParseInt(first(`data-crc="(\d+)"`, page), 10, 64)
	must(t, err)
	return record.Write{Kind: kind, Key: id, Owner: int64(firstTown), Value: crc}
}

func TestTheAuditFindsWhatWasLost(t *testing.T) {
	a := openApp(t, workload.Site{})
	plant := func(statement string) func() {
		return func() { workloadtest.Plant(t, filepath.Join(a.dir, DatabaseFile), statement, int64(firstStepID)) }
	}
	portrait, poster := a.uploads.Path(1), a.uploads.Path(2)
	flip := func() {
		pack, err := os.ReadFile(poster)
		must(t, err)
		pack[len(pack)-10] ^= 1
		must(t, os.WriteFile(poster, pack, 0o644))
	}
	for _, c := range []struct {
		name    string
		damage  func()
		finding string
	}{
		{"nothing", func() {}, ""},
		{"a lost person", plant(`DELETE FROM people WHERE id > ?`), "people that are not stored: 1,"},
		{"a lost event", plant(`DELETE FROM events WHERE id > ?`), "events that are not stored: 1,"},
		{"another town", plant(`UPDATE events SET town = 2 WHERE id > ?`), "another town or picture: 1,"},
		{"a lost tag", plant(`DELETE FROM taggings WHERE id = (SELECT max(id) FROM taggings WHERE event > ?)`), "would not find: 1,"},
		{"a lost file", func() { must(t, os.Remove(portrait)) }, "people that are missing or damaged: 2,"},
		{"an empty file", func() { must(t, os.Truncate(poster, 0)) }, "events that are missing or damaged: 2,"},
		{"a short file", func() { must(t, os.Truncate(poster, 100)) }, "events that are missing or damaged: 2,"},
		{"a wrong bit", flip, "events that are missing or damaged: 1, such as the display.jpg"},
	} {
		v := member(t, prepared(t, a, 1))
		writes := []record.Write{
			acknowledged(t, wire.PersonWrite, v.add(wire.PersonForm, nil)),
			acknowledged(t, wire.EventWrite, v.add(wire.EventForm, nil)),
		}
		c.damage()
		findings, err := a.Audit(t.Context(), func(yield func(record.Write, error) bool) {
			_ = yield(writes[0], nil) && yield(writes[1], nil)
		})
		must(t, err)
		if want := min(len(c.finding), 1); len(findings) != want || !strings.Contains(strings.Join(findings, ""), c.finding) {
			t.Errorf("%s: %q, want %q", c.name, findings, c.finding)
		}
	}
}
