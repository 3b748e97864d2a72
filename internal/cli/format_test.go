package cli_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"testing"
)

// missing returns the first place at which what was stored is not in what was read. More may have been added.
func missing(at string, stored, read any) string {
	switch stored := stored.(type) {
	case map[string]any:
		fields, _ := read.(map[string]any)
		for key, value := range stored {
			if place := missing(at+"."+key, value, fields[key]); place != "" {
				return place
			}
		}
	case []any:
		items, _ := read.([]any)
		if len(items) != len(stored) {
			return at
		}
		for i, value := range stored {
			if place := missing(fmt.Sprintf("%s[%d]", at, i), value, items[i]); place != "" {
				return place
			}
		}
	default:
		if !reflect.DeepEqual(stored, read) {
			return at
		}
	}
	return ""
}

// testdata/format-1 is as a release stored it. It is never edited: a later format gets a folder of its own.
func TestWhatFormat1StoredStillOpens(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	if err := os.CopyFS(d.dir, os.DirFS(filepath.Join("testdata", "format-1"))); err != nil {
		t.Fatal(err)
	}
	var stored, read any
	if json.Unmarshal([]byte(d.read("out/summary.json")), &stored) != nil ||
		json.Unmarshal(d.start("report", "out", "--format", "json").end(0).stdout.Bytes(), &read) != nil {
		t.Fatal("there is no JSON")
	}
	if place := missing("summary", stored, read); place != "" {
		t.Errorf("%s was lost or changed", place)
	}
	d.summary()
	d.start("verify", "out").end(3, "NOT STANDARD", "The profile is quick")
	for _, format := range []string{"text", "html", "csv", "junit", "benchfmt"} {
		d.start("report", "out", "--format", format).end(0, "metered")
	}
	d.start("compare", "out", "out").end(3, "max_users")
	for _, study := range []string{"study.yaml", "out/study.yaml"} {
		d.start("plan", study).end(0, "format-1, quick profile, seed 7", "Variant metered", "auction, version")
	}
}
