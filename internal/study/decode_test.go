package study_test

import (
	"reflect"
	"testing"
	"time"

	"tilemark/internal/node"
	"tilemark/internal/study"
)

func TestDecode(t *testing.T) {
	for lines, change := range map[string]func(*shop){
		"Stack: FULL":                    func(s *shop) { s.Stack = "full" },
		"cycle: 250 ms":                  func(s *shop) { s.Cycle = 250 * time.Millisecond },
		"cycle: 250\u00a0MS":             func(s *shop) { s.Cycle = 250 * time.Millisecond },
		"cycle: 2min":                    func(s *shop) { s.Cycle = 2 * time.Minute },
		"cycle: 1 hour 0.5m":             func(s *shop) { s.Cycle = time.Hour + 30*time.Second },
		"cycle: 0":                       func(s *shop) { s.Cycle = 0 },
		"think: 0s":                      func(s *shop) { s.Think = new(time.Duration) },
		"cache: 1.5 GiB":                 func(s *shop) { s.Cache = 1536 * node.MiB },
		"cache: 4k":                      func(s *shop) { s.Cache = 4096 },
		"cache: 2MB":                     func(s *shop) { s.Cache = 2e6 },
		"share: 500m":                    func(s *shop) { s.CPUs = 0.5 },
		"share: 2 CPUs":                  func(s *shop) { s.CPUs = 2 },
		"errors: 3 %":                    func(s *shop) { s.Errors = 0.03 },
		"errors: .03":                    func(s *shop) { s.Errors = 0.03 },
		"scale: 1.5M":                    func(s *shop) { s.Scale = 1.5e6 },
		"scale: 0.125":                   func(s *shop) { s.Scale = 0.125 },
		"offset: -5":                     func(s *shop) { s.Offset = -5 },
		"verify: No":                     func(s *shop) { s.Verify = false },
		"tags: 1.10":                     func(s *shop) { s.Tags = []string{"1.10"} },
		"tags: []":                       func(s *shop) { s.Tags = []string{} },
		"tags: [200,404]":                func(s *shop) { s.Tags = []string{"200", "404"} },
		"retry: {}":                      func(*shop) {},
		"retry: {times: 0}":              func(s *shop) { s.Retry.Times = 0 },
		"url: $${N}${ONE}$x":             func(s *shop) { s.URL = "${N}1$x" },
		"url: ${YAML}":                   func(s *shop) { s.URL = testEnvironment["YAML"] },
		"url: |\n  “a”\n  \tb":           func(s *shop) { s.URL = "“a”\n\tb\n" },
		`url: 'C:\users'`:                func(s *shop) { s.URL = `C:\users` },
		"body: ../a.json":                func(s *shop) { s.Body = "/a.json" },
		"body: ~/a.json":                 func(s *shop) { s.Body = "/home/me/a.json" },
		"body: ${DIR}/a.json":            func(s *shop) { s.Body = "/studies/data/a.json" },
		"headers: {X-Id: 007}":           func(s *shop) { s.Headers = map[string]string{"X-Id": "007"} },
		"<<: {tags: [h:22, tcp://h:80]}": func(s *shop) { s.Tags = []string{"h:22", "tcp://h:80"} },
		"operations: {name: a}":          func(s *shop) { s.Operations = []operation{{Name: "a"}} },
		"limit: {P99.9: 1s, p50: 5ms}": func(s *shop) {
			s.Limit = study.Limits{{Percentile: 50, Within: 5 * time.Millisecond}, {Percentile: 99.9, Within: time.Second}}
		},
	} {
		want := defaultShop()
		change(&want)
		got := read(inWorkload(lines))
		if got.faults != "" || !reflect.DeepEqual(got.shop, want) {
			t.Errorf("%q\n got %+v\nwant %+v\n%s", lines, got.shop, want, got.faults)
		} else if again := read(string(got.Resolved())); !again.same(got) {
			t.Errorf("%q is different once resolved:\n%s%s", lines, got.Resolved(), again.faults)
		}
	}
}

func TestDecodeFaults(t *testing.T) {
	for lines, want := range map[string]string{
		"cycle: -1s":                   `3:10: workload.cycle must be at least 0s, not "-1s"`,
		"cycle: 1m30":                  `3:10: workload.cycle must be a duration such as 30s, not "1m30"`,
		"cycle: 9999999h":              `3:10: workload.cycle must be at most 365d, not "9999999h"`,
		"cache: 1 gig":                 `3:10: workload.cache must be a size such as 512MiB, not "1 gig"`,
		"errors: 3":                    `3:11: workload.errors: "3" is ambiguous without a unit; write 3%`,
		"scale: 5m":                    `3:10: workload.scale must be a number, not "5m"`,
		"offset: 128":                  `3:11: workload.offset must be at most 127, not "128"`,
		"verify: maybe":                `3:11: workload.verify must be true or false, not "maybe"`,
		"url: {a: b}":                  `3:3: workload.url must be text, not a section with keys`,
		"body: ''":                     `3:9: workload.body is empty; it must be a file name`,
		"times: 3":                     `3:3: unknown key "times" in workload; it belongs under "workload.retry"`,
		"operations: [{}]":             `3:16: workload.operations[0] needs the key "name"`,
		"operations: [{nume: a}]":      `3:17: unknown key "nume" in workload.operations[0]; did you mean "name"?`,
		"limit: 250ms":                 `3:10: workload.limit must name a percentile, such as {p99: 250ms}`,
		"limit: {p999ms: 1s}":          `3:11: unknown key "p999ms" in workload.limit; did you mean "p99.9"?`,
		"limit: {p100: 1s}":            `3:11: unknown key "p100" in workload.limit; name a percentile below 100, such as p50, p99 or p99.9`,
		"limit: {p99: 1s, p99.0: 2s}":  `3:20: p99 is repeated in workload.limit`,
		"limit: {p99: 0}":              `3:16: workload.limit.p99 must be at least 1us, not "0"`,
		"cycle: https://a:hunter2@b/c": `3:10: workload.cycle must be a duration such as 30s, not a URL`,
	} {
		if got := read(inWorkload(lines)).faults; got != "s.yaml:"+want {
			t.Errorf("%q\n got %s\nwant s.yaml:%s", lines, got, want)
		}
	}
}

func TestFaultsOfKinds(t *testing.T) {
	r := read(inWorkload("cycle: soon\ntags: [a, b]\nurl: ${WORD}\nkey: abc") + "load: {users: 0}")
	settings := r.Study.Workload.Settings
	settings.Key("cycle").Faultf("a second fault")
	r.Study.Load.At.Faultf("a second fault")
	settings.Key("tags").Index(1).Faultf("an item")
	settings.Key("tags").Index(2).Faultf("an absent item")
	settings.Key("absent").Key("too").Faultf("an absent key")
	settings.Key("url").Faultf("%q is no URL", r.shop.URL)
	settings.Key("key").Faultf("%q is too short", r.shop.Key)
	const want = `s.yaml:1:1: an absent key
s.yaml:3:10: workload.cycle must be a duration such as 30s, not "soon"
s.yaml:4:3: an absent item
s.yaml:4:13: an item
s.yaml:5:8: "${WORD}" is no URL
s.yaml:6:8: the value given is too short
s.yaml:7:15: load.users must be at least 1, not "0"`
	if got := r.Err().Error(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestZeroSection(t *testing.T) {
	var s study.Section
	got := defaultShop()
	s.Decode(&got)
	got.Limit.DecodeStudy(s)
	s.Key("a").Index(0).Faultf("dropped")
	if _, ok := s.Path(); ok || s.Exists() || s.Len() != 0 || !reflect.DeepEqual(got, defaultShop()) {
		t.Errorf("the zero Section holds something: %+v", got)
	}
}

func TestSuggest(t *testing.T) {
	kinds := []string{"local", "docker", "kubernetes", "ssh"}
	for word, want := range map[string]string{
		"DOKCER": `; did you mean "docker"?`,
		"kube":   `; did you mean "kubernetes"?`,
		"xen":    "; the choices are local, docker, kubernetes and ssh",
	} {
		if got := study.Suggest(word, kinds); got != want {
			t.Errorf("for %q got %q; want %q", word, got, want)
		}
	}
}
