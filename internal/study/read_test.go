package study_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/study"
)

func TestDefaults(t *testing.T) {
	want := study.Study{
		Name: "s", Seed: 1, Profile: record.Quick,
		Platform: study.Choice{Kind: "local"}, Workload: study.Choice{Kind: "shop"},
		Timing:  study.Timing{Timing: study.RigourOf(record.Quick, "").Fixed},
		Drivers: study.Drivers{Kind: "local", Count: 1},
	}
	got := read(workload)
	if got.faults != "" || !reflect.DeepEqual(got.settings(), want) || !reflect.DeepEqual(got.shop, defaultShop()) {
		t.Errorf("got %+v\n%s", got.settings(), got.faults)
	}
}

func TestEveryKey(t *testing.T) {
	got := read(workload + `
version: 1
name: Big shop
seed: 18446744073709551615
profile: standard
load: {find: tiles, from: 0.6, to: 12}
timing: {warmup: 0, confirm: 5min}
nodes:
  db: {count: 2, cpus: 0.5, memory: 1GiB, disk: 2GB, host: a, datastore: fast, reserve: true}
  web:
drivers: {kind: local, count: 3}
`)
	want := study.Study{
		Name: "Big shop", Seed: 1<<64 - 1, Profile: record.Standard,
		Platform: study.Choice{Kind: "local"}, Workload: study.Choice{Kind: "shop"},
		Load:   study.Load{Find: &study.Find{Axis: record.Tiles, From: 0.6, To: 12}},
		Timing: study.Timing{Timing: record.Timing{Ramp: 2 * time.Second, Measure: time.Minute}, Confirm: 5 * time.Minute, Changed: true},
		Nodes: []study.NodeSettings{
			{Role: "db", Count: 2, CPUs: 0.5, Memory: node.GiB, Disk: 2e9, Host: "a", Datastore: "fast", Reserve: true},
			{Role: "web"},
		},
		Drivers: study.Drivers{Kind: "local", Count: 3, Changed: true},
	}
	if got.faults != "" || !reflect.DeepEqual(got.settings(), want) {
		t.Errorf("got %+v\n%s", got.settings(), got.faults)
	}
}

func TestTimingEqualToTheProfileIsNoChange(t *testing.T) {
	got := read(workload + "load: {find: users}\ntiming: {measure: 10s, confirm: 20s}")
	if got.faults != "" || got.Study.Timing.Changed {
		t.Errorf("got %+v\n%s", got.Study.Timing, got.faults)
	}
}

func TestProbesStayLongWhereServersComeOrGo(t *testing.T) {
	for more, want := range map[string]time.Duration{
		"": 15 * time.Second, "failover: {node: a}": 45 * time.Second, "elastic: {cpu: {}}": 45 * time.Second,
	} {
		got := read(workload + "profile: standard\nload: {find: users}\n" + more).Study.Timing
		if got.Measure != want || got.Changed {
			t.Errorf("%q gave %+v", more, got)
		}
	}
}

func TestAsPeopleWriteIt(t *testing.T) {
	const clean = "workload:\n  kind: shop\nload:\n  users: [100, 2000, 4000]\nnodes:\n  a: {cpus: 2}\n  b: {cpus: 2, count: 3}\n"
	replace := func(old, replacement string) string { return strings.ReplaceAll(clean, old, replacement) }
	for name, text := range map[string]string{
		"mark and CRLF":       "\ufeff" + replace("\n", "\r\n"),
		"UTF-16":              "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
		"upper case":          strings.ToUpper(clean),
		"document markers":    "%YAML 1.2\n---\n" + clean + "...\n---\n",
		"tabs that are idle":  "\t# note\n" + replace("kind: shop", "kind:\tshop\t# note\n\t"),
		"a kind alone":        replace("workload:\n  kind: shop", "workload: shop\nplatform: Local"),
		"empty sections":      clean + "timing:\ndrivers: {}\nplatform:\n",
		"multiples":           replace("2000, 4000", "2k, 4_000"),
		"grouping":            replace("2000, 4000", "2\u202f000, 4'000"),
		"no spaces in a list": replace("100, 2000, 4000", "100,2000,4000"),
		"zeros and exponents": replace("100, 2000, 4000", `0100, 2e3, "4000.0"`),
		"a variable in flow":  replace("4000", "${N}"),
		"merge key":           replace("{cpus: 2}\n  b: {cpus: 2,", "&a {cpus: 2}\n  b: {<<: *a,"),
		"merge, overridden":   replace("{cpus: 2, count: 3}", "\n    count: 3\n    <<: [{cpus: 2, count: 9}, {cpus: 5}]"),
		"JSON":                "{\n\t\"workload\":{\"kind\":\"shop\"},\"load\":{\"users\":[100,2000,4000]},\n\t\"nodes\":{\"a\":{\"cpus\":2},\"b\":{\"cpus\":2,\"count\":3}}\n}",
	} {
		t.Run(name, func(t *testing.T) {
			if got := read(text); !got.same(read(clean)) {
				t.Errorf("%q is read differently\n%s", text, got.faults)
			}
		})
	}
}

func TestFaultsOfSettings(t *testing.T) {
	for _, test := range []struct{ text, want string }{
		{"version: 2\nnovelty: 1", `2:10: this study is of version 2, and this tilemark reads version 1; upgrade tilemark`},
		{"version: 0", `2:10: version must be at least 1, not "0"`},
		{`name: ""`, `2:7: name must be one line of 1 to 100 characters`},
		{"seed: -1   \n", `2:7: seed must be at least 0, not "-1"`},
		{"seed: x   # note\n", `2:7: seed must be a whole number, not "x"`},
		{"seed:", `2:1: seed has no value; it must be a whole number`},
		{"profile: standrad", `2:10: profile cannot be "standrad"; did you mean "standard"?`},
		{"timeing: {}", `2:1: unknown key "timeing"; did you mean "timing"?`},
		{"users: 5", `2:1: unknown key "users"; it belongs under "load"`},
		{"cycle: 1s", `2:1: unknown key "cycle"; it belongs under "workload"`},
		{"timing: {seed: 5}", `2:10: unknown key "seed" in timing; it belongs at the top level`},
		{"nodes: {cpus: 2}", `2:9: unknown key "cpus" in nodes; it belongs under "scale" or under "nodes.ROLE"`},
		{"timing: {zzz: 5}", `2:10: unknown key "zzz" in timing; the choices are ramp, warmup, measure and confirm`},
		{"platform: {knd: docker}", `2:12: unknown key "knd" in platform; did you mean "kind"?`},
		{"seed: 1\nSeed: 2", `3:1: key "Seed" is repeated; it is first on line 2`},
		{"powr: {}", `2:1: unknown key "powr"; did you mean "power"?`},
		{"load: {path: []}", `2:8: load.path needs a list of 1 to 1000 legs, such as [{users: 100, for: 1m}]`},
		{"load: {path: [{for: 1s}]}", `2:15: load.path[0] needs one of "users" and "rate"`},
		{"load: {path: [{users: 1, for: 1s}, {rate: 1, for: 1s}]}", `2:43: the legs of a path must all give users, as the first does`},
		{"load: {path: [{users: 1, for: 1s}]}\ntiming: {measure: 5s}", `3:19: the window of a path is as long as its legs; remove timing.measure`},
		{"drivers: {kind: ssh}", `2:1: drivers over ssh need "hosts"`},
		{"drivers: {hosts: [a]}", `2:11: drivers.hosts needs drivers.kind to be ssh`},
		{"drivers: {count: 0}", `2:18: drivers.count must be at least 1, not "0"`},
		{"nodes: {a: {cpus: 0}}", `2:19: nodes.a.cpus must be at least 0.01, not "0"`},
		{"nodes: {a: {memory: 512}}", `2:21: nodes.a.memory must be at least 1MiB, not "512"`},
		{"load: {}", `2:1: load needs one of users, rate, tiles, find or path`},
		{"load.users: 100", `2:1: unknown key "load.users"; in a file, write load: {users: ...}`},
		{"load: 100", `2:7: load must hold "key: value" pairs, not "100"`},
		{"load: {usres: 5}", `2:8: unknown key "usres" in load; did you mean "users"?`},
		{"load: {users: 5, rate: 5}", `2:24: load has both "users" and "rate"; keep one`},
		{"load: {users: []}", `2:8: load.users needs a number, or a list of 1 to 1000 numbers`},
		{"load: {users: [5, 0]}", `2:19: load.users[1] must be at least 1, not "0"`},
		{"load: {users: 2.5}", `2:15: load.users must be a whole number, not "2.5"`},
		{"load: {users: 1e999}", `2:15: load.users must be at most 10_000_000, not "1e999"`},
		{"load: {rate: .nan}", `2:14: load.rate must be a number, not ".nan"`},
		{"load: {tiles: 1.5}", `2:15: load.tiles must be a multiple of 0.2, not "1.5"`},
		{"load: {users: 5, to: 9}", `2:22: load.to is only for a search; remove it, or use "find"`},
		{"load: {find: users, from: 9, to: 5}", `2:34: load.to must not be less than load.from`},
		{"timing: {measure: 999ms}", `2:19: timing.measure must be at least 1s, not "999ms"`},
		{"timing: {confirm: 5s}", `2:19: timing.confirm is only for a search; remove it, or use "find" in load`},
		{"timing: {ramp: 5}", `2:16: timing.ramp: "5" is ambiguous without a unit; write 5ms, 5s or 5min`},
		{"load: {users: 1,000}", `2:15: load.users: "1,000" is ambiguous; write 1000 or 1`},
		{"load:\n  rate: 2.125", `3:9: load.rate: "2.125" is ambiguous; write 2125 or 2.1250`},
		{"load: {users: [1,500, 9]}", `2:16: load.users[0]: "1,500" is ambiguous; write 1500 or 1.5, or a list such as [1, 500]`},
		{"load: {rate: [2,5, 9]}", `2:15: load.rate[0]: "2,5" is ambiguous; write 2.5, or a list such as [2, 5]`},
		{"load: {users: [500,1,000]}", `2:16: load.users[0]: "500,1,000" is ambiguous; write one number as 10000 or 10_000, and a list as [100, 200]`},
		{"load: {users: 100 200}", `2:15: load.users: "100 200" is ambiguous; write one number as 10000 or 10_000, and a list as [100, 200]`},
		{"seed: ${UNSET}", `2:7: environment variable UNSET is not set`},
		{"seed: ${WORD}", `2:7: seed must be a whole number, not "${WORD}"`},
		{"timing: {ramp: ${N}}", `2:16: timing.ramp must be a duration with a unit, such as 30s, not "${N}"`},
		{"seed: ${N:-1}", `2:7: "${" must start a variable such as ${NAME}; for the characters themselves, write "$${"`},
	} {
		if got := read(workload + test.text).faults; got != "s.yaml:"+test.want {
			t.Errorf("%q\n got %s\nwant s.yaml:%s", test.text, got, test.want)
		}
	}
}

func TestFaultsOfText(t *testing.T) {
	const oddSpace = "this is a non-breaking or invisible space (U+00A0), as pasted from a web page or a document; type ordinary spaces"
	for _, test := range []struct{ text, want string }{
		{"# nothing\n", ` the study is empty; "tilemark init auction" prints one to start from`},
		{"\x7fELF\x00\x00\x00", ` this is not a text file, since line 1 has a NUL character; if it is no archive or workbook, save the file as UTF-8`},
		{"- a", `1:1: this is not a study, which has lines such as "workload: {kind: auction}"`},
		{"```yaml\n" + workload + "```", `1:1: this is a Markdown fence, copied along with the study; remove the lines of backticks`},
		{"seed: 1", `1:1: the study needs the key "workload"`},
		{"worklod: shop", `1:1: unknown key "worklod"; did you mean "workload"?`},
		{"workload: {}", `1:1: workload needs a kind, such as {kind: auction}`},
		{"workload:\n  kind:shop", `2:3: workload must hold "key: value" pairs; put a space after the colon`},
		{workload + "load: {users:5}", `2:8: put a space after the colon of "users:" in load`},
		{workload + "load:\n\tusers: 5", `3:1: this line is indented with a tab; YAML needs spaces`},
		{workload + "load:\n  users: 5\n\trate: 5", `4:1: this line is indented with a tab; YAML needs spaces`},
		{workload + "seed: 10\t20", `2:7: this value has a tab in it; use a space, or put quotes around it`},
		{workload + "load:\n\u00a0\u00a0users: 5", "3:1: " + oddSpace},
		{workload + "seed:\u00a05", "2:6: " + oddSpace},
		{workload + "name: “a”", `2:7: this is a typographic quote, which YAML takes as text; type a plain " or '`},
		{workload + "name: \x1b[0m", `2:7: this is a control character (U+001B); remove it`},
		{workload + `name: "C:\users\me"`, `2:11: inside double quotes "\" starts an escape; use single quotes`},
		{workload + "name: 'a", `2:7: this quote is never closed`},
		{workload + "load: {users: 5", `2:7: this "{" is never closed`},
		{workload + "load:\n    users: 5\n  rate: 5", `4:3: this does not line up with the keys above it; check the indentation`},
		{workload + "name: *a", `2:7: this alias has no anchor above it; put quotes around a value that starts with "*"`},
		{workload + "load: &a {users: *a}", `2:18: this alias has no anchor above it; put quotes around a value that starts with "*"`},
		{workload + "name: !a b", `2:7: a study has no use for YAML tags; put quotes around a value that starts with "!"`},
		{workload + "<<: 5", `2:5: "<<" merges keys, so it takes a section or a list of sections`},
		{workload + "---\n" + workload, `3:1: a second YAML document starts here, and a file holds one study; remove the "---" or split the file`},
	} {
		if got := read(test.text).faults; got != "s.yaml:"+test.want {
			t.Errorf("%q\n got %s\nwant s.yaml:%s", test.text, got, test.want)
		}
	}
}

func TestAllFaultsComeInOrder(t *testing.T) {
	got := read("timing: {ramp: x}\nworkload: {kind: shop, cycel: 1s}\nseed: ${UNSET}\n", "drivers.count=0", "name=[]").faults
	const want = `s.yaml:1:16: timing.ramp must be a duration such as 30s, not "x"
s.yaml:2:24: unknown key "cycel" in workload; did you mean "cycle"?
s.yaml:3:7: environment variable UNSET is not set
--set drivers.count=0: drivers.count must be at least 1, not "0"
--set name=[]: name must be text, not a list`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func numbered(lines int, line func(i int) string) string {
	var text strings.Builder
	for i := range lines {
		text.WriteString(line(i) + "\n")
	}
	return text.String()
}

func TestLimitsOfSize(t *testing.T) {
	nested := func(depth int) string { return "a: " + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) }
	aliases := func(each string) string {
		return "a0: &a0 x\n" + numbered(40, func(i int) string {
			return fmt.Sprintf("a%d: &a%[1]d [%s]", i+1, strings.ReplaceAll(each, "*", fmt.Sprint("*a", i)))
		})
	}
	for name, test := range map[string]struct{ text, want string }{
		"large":        {workload + strings.Repeat("#", 1<<20), "the study is larger than 1 MiB"},
		"one too deep": {nested(33), "the study is nested more than 32 deep"},
		"brackets":     {"a: " + strings.Repeat("[", 200_000), "the study is nested more than 32 deep"},
		"dashes":       {strings.Repeat("- ", 200_000), "the study is nested more than 32 deep"},
		"indentation":  {numbered(99, func(i int) string { return strings.Repeat(" ", i) + "a:" }), "the study is nested more than 32 deep"},
		"deep aliases": {aliases("*"), "the study is nested more than 32 deep"},
		"alias bomb":   {aliases("*, *, *, *, *"), "the study expands to more than 100,000 values"},
		"long list":    {"a: [" + strings.Repeat("1,", 100_001) + "]", "the study expands to more than 100,000 values"},
		"long aliases": {"a: &a " + strings.Repeat("x", 1<<18) + "\nb: [*a, *a, *a, *a]", "the study expands to more than 1 MiB"},
		"many keys":    {numbered(10_001, func(i int) string { return fmt.Sprintf("k%d: 1", i) }), "this section has more than 10,000 keys"},
		"long key":     {strings.Repeat("k", 257) + ": 1", "this key is longer than 256 characters"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := read(test.text); got.Document != nil || !strings.HasSuffix(got.faults, ": "+test.want) {
				t.Errorf("got %.200s; want Read to refuse with %q", got.faults, test.want)
			}
		})
	}
	if got := read(nested(32)); got.Document == nil {
		t.Errorf("32 deep is refused: %s", got.faults)
	}
}

func TestSlug(t *testing.T) {
	for name, want := range map[string]string{
		"shop-api": "shop-api", "../Big Shop: v2.1/": "big-shop-v2-1", "Café": "café", "..": "study",
		strings.Repeat("abc ", 20): strings.Repeat("abc-", 11) + "abc",
	} {
		if got := (study.Study{Name: name}).Slug(); got != want {
			t.Errorf("the slug of %q is %q; want %q", name, got, want)
		}
	}
}
