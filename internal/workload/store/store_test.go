package store_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"tilemark/internal/study"
	"tilemark/internal/workload"
	"tilemark/internal/workload/store"
	"tilemark/internal/workload/workloadtest"
)

var _ interface {
	workload.Workload
	workload.Guide
} = (*store.Settings)(nil)

// configure returns the settings as an agent would get them.
func configure(t *testing.T, keys string) (store.Settings, error) {
	t.Helper()
	text := "version: 1\nname: shop\nload: {users: 3}\nworkload: {kind: store, " + keys + "}"
	document, err := study.Read(study.Source{Name: "s.yaml", Text: []byte(text)}, study.Options{})
	if err != nil {
		t.Fatal(err)
	}
	decoded, restored := store.Kind().New(), store.Kind().New()
	decoded.Configure(document.Study.Workload.Settings)
	sent, err := json.Marshal(decoded)
	if err != nil || json.Unmarshal(sent, restored) != nil {
		t.Fatalf("the settings do not travel: %v", err)
	}
	return *restored.(*store.Settings), document.Err()
}

func TestSettings(t *testing.T) {
	for keys, want := range map[string]store.Settings{
		"stack: embedded":                     {Stack: "embedded", Think: 500 * time.Millisecond},
		"direct: true, think: 0s, size: 10GB": {Stack: "embedded", Direct: true, Size: 10e9},
	} {
		if got, err := configure(t, keys); got != want || err != nil {
			t.Errorf("%s gave %+v and %v, want %+v", keys, got, err, want)
		}
	}
	for keys, want := range map[string]string{"stack: fat": "embedded", "size: 10": "at least 10MB", "think: 1h": "at most 10min"} {
		if _, err := configure(t, keys); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %s", keys, err, want)
		}
	}
}

func TestUsersFindTheirDataAsItGrowsAndShrinks(t *testing.T) {
	skipIfShort(t)
	overBothTransports(t, func(t *testing.T, direct bool) {
		r := workloadtest.Deploy(t, &store.Settings{Direct: direct, Think: 2 * time.Second})
		for _, users := range []int{1, 2, 1} {
			expectFlawless(t, r.Judge(r.Drive(users, 15*time.Second)))
		}
	})
}
