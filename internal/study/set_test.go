package study_test

import (
	"strings"
	"testing"

	"tilemark/internal/study"
)

const patched = `workload:
  kind: shop
  operations: [{name: a, limit: &limit {p50: 1s}}, {name: b, limit: *limit}]
load: {find: users, from: 10}
`

func TestSet(t *testing.T) {
	const load = "{find: users, from: 10}"
	for _, test := range []struct{ sets, old, replacement string }{
		{"load.to=2k", "from: 10", "from: 10, to: 2000"},
		{"LOAD.From=5 load.from=${N}", "from: 10", "from: 4000"},
		{"load.from=null", ", from: 10", ""},
		{"load={rate:\t5}", load, "{rate: 5}"},
		{"load.users=[1,2]", load, "{users: [1, 2]}"},
		{"nodes.a.cpus=2", load, load + "\nnodes: {a: {cpus: 2}}"},
		{"name=a=b", load, load + "\nname: a=b"},
		{"workload.operations.1.name=c", "name: b", "name: c"},
		{"workload.operations[1].limit.p99.9=2s", "*limit", "{p50: 1s, p99.9: 2s}"},
	} {
		got := read(patched, strings.Split(test.sets, " ")...)
		if !got.same(read(strings.Replace(patched, test.old, test.replacement, 1))) {
			t.Errorf("%s gives\n%s%s", test.sets, got.Resolved(), got.faults)
		}
	}
}

func TestSetFaults(t *testing.T) {
	for sets, want := range map[string]string{
		"seed":                         `--set seed: expected KEY=VALUE, such as load.users=100`,
		"seed=":                        `--set seed=: the value is missing; write null to remove the key, or "" for an empty text`,
		"seed=[1":                      `--set seed=...: this "[" is never closed`,
		"timing.mesure=5s":             `--set timing.mesure=5s: unknown key "mesure" in timing; did you mean "measure"?`,
		"load.from.x=1":                `--set load.from.x=1: load.from is a single value, so it has no key "x"`,
		"workload.operations.2.name=c": `--set workload.operations.2.name=c: workload.operations is a list; set it whole, or name an item from 0 to 1`,
		"load.users=1 load.rate=2":     `--set load.rate=2: load has both "users" and "rate"; keep one`,
		"workload.key=[hunter2]":       `--set workload.key=...: workload.key must be text, not a list`,
		"url=http://a:hunter2@b":       `--set url=...: unknown key "url"; it belongs under "workload"`,
	} {
		if got := read(patched, strings.Split(sets, " ")...).faults; got != want {
			t.Errorf("%s\n got %s\nwant %s", sets, got, want)
		}
	}
}

func TestProfileFlag(t *testing.T) {
	got := readWith(workload+"profile: quick", study.Options{Sets: []string{"profile=quick"}, Profile: "Standard"})
	if !got.same(read(workload + "profile: standard")) {
		t.Errorf("the flag does not win:\n%s%s", got.Resolved(), got.faults)
	}
	const want = `--profile slow: profile cannot be "slow"; the choices are quick and standard`
	if got := readWith(workload, study.Options{Profile: "slow"}).faults; got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}
