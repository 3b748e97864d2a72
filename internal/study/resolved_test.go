package study_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tilemark/internal/study"
)

func TestResolved(t *testing.T) {
	got := read("LOAD: {Find: Users}\n"+inWorkload("body: a.json\noperations: [{name: a, limit: {p99: 1 s}}]"), "timing.ramp=0")
	const want = `version: 1
name: s
seed: 1
profile: quick
platform:
  kind: local
workload:
  kind: shop
  body: /studies/a.json
  operations:
    - name: a
      limit:
        p99: "1 s"
  stack: embedded
  cycle: 1500ms
  cache: 64MiB
  errors: 0.5%
  scale: 1.1250
  verify: true
  retry:
    times: 2
load:
  find: users
timing:
  ramp: 0
  warmup: 3s
  measure: 8s
  confirm: 20s
drivers:
  kind: local
  count: 1
`
	if string(got.Resolved()) != want {
		t.Errorf("got\n%s%s", got.Resolved(), got.faults)
	}
}

// anySets generates valid flags, with texts full of what YAML and variables give meaning to.
func anySets() *rapid.Generator[[]string] {
	piece := rapid.OneOf(rapid.StringN(0, 3, -1), rapid.SampledFrom([]string{
		"null", "~", ": ", " #", "- ", "\n", "\t", " ", `\u`, `"`, "'", "“", "\u00a0", "{", "]", "1,000", "<<", "---", "*a", " ${N}", " $${N}",
	}))
	return rapid.Custom(func(t *rapid.T) []string {
		text := func() string {
			return strconv.Quote(strings.Join(rapid.SliceOfN(piece.Filter(func(s string) bool {
				return !strings.HasSuffix(s, "$") && (len(s) > 4 || !strings.Contains(s, "${"))
			}), 0, 5).Draw(t, "text"), ""))
		}
		number := func(most int) int { return rapid.IntRange(1, most).Draw(t, "number") }
		sets := []string{
			rapid.SampledFrom([]string{
				fmt.Sprintf("load.users=[%d, %dk]", number(999), number(99)),
				fmt.Sprintf("load.rate=%d.%d", number(999), number(99)),
				fmt.Sprintf("load={find: TILES, to: %d.2}", number(99)),
			}).Draw(t, "load"),
		}
		for _, set := range []string{
			"profile=standard",
			fmt.Sprintf("seed=%d", rapid.Uint64().Draw(t, "seed")),
			fmt.Sprintf("timing.measure=%d s", number(130)),
			fmt.Sprintf("nodes.Web={cpus: %dm, memory: %dM, host: %s}", 10*number(999), number(9999), text()),
			fmt.Sprintf("workload.limit={p%d: %dms}", number(99), number(9999)),
			fmt.Sprintf("workload.tags=[%s, %s]", text(), text()),
			fmt.Sprintf("workload.headers={%s: %s}", text(), text()),
		} {
			if rapid.Bool().Draw(t, "wanted") {
				sets = append(sets, set)
			}
		}
		return sets
	})
}

func TestResolvedReadsBack(t *testing.T) {
	for seed := range 300 {
		sets := anySets().Example(seed)
		first := read(workload, sets...)
		if first.faults != "" {
			t.Fatalf("seed %d: %s", seed, first.faults)
		}
		checkReadsBack(t, first)
	}
}

func checkReadsBack(t *testing.T, first reading) {
	t.Helper()
	resolved := string(first.Resolved())
	again := read(resolved)
	if !again.same(first) || string(again.Resolved()) != resolved {
		t.Fatalf("this does not read back:\n%s%s", resolved, again.faults)
	}
}

func FuzzRead(f *testing.F) {
	for _, builtin := range study.Builtins() {
		f.Add(string(builtin.Text), "load.users=[1k, 2_000]")
	}
	f.Add(secretive, "workload.tags.0=x")
	f.Add(patched, "workload.operations[0].limit.p99.9=1 s")
	f.Add("\xff\xfea\x00:\x00", "a=&a [*a]")
	f.Add("---\n"+inWorkload("url: |\n  a\nbody: ~/b")+"nodes:\n  a: &a {cpus: 500m}\n  b: {<<: [*a], disk: 1G}", "nodes.a=null")
	f.Fuzz(func(t *testing.T, text, set string) {
		r := read(text, set)
		if r.faults == "" {
			if !strings.Contains(string(r.Resolved()), "TILEMARK_SECRET_") {
				checkReadsBack(t, r)
			}
			return
		}
		for line := range strings.Lines(r.faults) {
			if !strings.HasPrefix(line, "s.yaml:") && !strings.HasPrefix(line, "--set ") || strings.Contains(line, "s3cr3t") && !strings.Contains(text+set, "s3cr3t") {
				t.Errorf("this fault has no position, or shows a variable's value: %q", line)
			}
		}
	})
}
