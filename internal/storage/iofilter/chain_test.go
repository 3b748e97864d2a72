package iofilter

import (
	"encoding/json"
	"strings"
	"testing"

	"tilemark/internal/study"
)

func decodeChain(text string) (chain Chain, _ error) {
	document, top := study.ReadSets([]string{"filters=" + text}, []string{"filters"})
	top.Key("filters").Decode(&chain)
	return chain, document.Err()
}

func TestAChainIsReadAndTravelsAsJSON(t *testing.T) {
	chain, err := decodeChain("[null, {kind: cache, mode: write-back, size: 1MiB}, mirror, {kind: shares, weights: {a.img: 2}}, {kind: delay, parallel: 2}]")
	must(t, err)
	text, err := json.Marshal(chain)
	must(t, err)
	var arrived Chain
	must(t, json.Unmarshal(text, &arrived))
	got := arrived.String()
	if got != "null, cache (write-back, 1.0 MiB), mirror, shares (over 30ms, a.img 2), delay (5ms a request, 2 at once)" || !arrived.Simulated() || arrived[:4].Simulated() {
		t.Errorf("got %s", got)
	}
}

func TestBadChainsAreRefused(t *testing.T) {
	for text, reason := range map[string]string{
		"[cahce]":                              `did you mean "cache"`,
		"[{mode: write-back}]":                 "kind",
		"[cache, cache]":                       "only one cache",
		"[{kind: cache, mode: lazy}]":          "write-back",
		"[{kind: cache, destroy_data: [x]}]":   "there is none",
		"[{kind: mirror, to: 'ftp://x'}]":      "an NBD export is named like",
		"[{kind: shares, weights: {a: 0}}]":    "weights",
		"[{kind: delay, parallel: 0}]":         "parallel",
		"[{kind: null, latency: 5ms}]":         "latency",
		"[{kind: delay, latency: 5ms, x: 10}]": `"x"`,
	} {
		if _, err := decodeChain(text); err == nil || !strings.Contains(strings.ReplaceAll(err.Error(), text, ""), reason) {
			t.Errorf("%s gave %v, and not %q", text, err, reason)
		}
	}
}
