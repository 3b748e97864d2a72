package study_test

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"tilemark/internal/node"
	"tilemark/internal/study"
)

// shop is a kind of workload that uses all that Decode offers.
type shop struct {
	connection
	Stack      string         `study:"stack,oneof=embedded|full"`
	Cycle      time.Duration  `study:"cycle"`
	Think      *time.Duration `study:"think"`
	Cache      node.Bytes     `study:"cache"`
	CPUs       node.CPUs      `study:"share"`
	Errors     study.Percent  `study:"errors"`
	Scale      float64        `study:"scale"`
	Offset     int8           `study:"offset,min=-5"`
	Verify     bool           `study:"verify"`
	Tags       []string       `study:"tags"`
	Body       file           `study:"body"`
	Limit      study.Limits   `study:"limit"`
	Operations []operation    `study:"operations"`
	Retry      struct {
		Times int `study:"times,max=9"`
	} `study:"retry"`
}

type connection struct {
	URL     string            `study:"url"`
	Key     string            `study:"key,secret"`
	Headers map[string]string `study:"headers"`
}

type operation struct {
	Name  string       `study:"name,required"`
	Limit study.Limits `study:"limit"`
}

type file string

func (f *file) DecodeStudy(s study.Section) {
	if name, ok := s.Path(); ok {
		*f = file(name)
	}
}

func defaultShop() shop {
	s := shop{Stack: "embedded", Cycle: 1500 * time.Millisecond, Cache: 64 * node.MiB, Errors: 0.005, Scale: 1.125, Verify: true}
	s.Retry.Times = 2
	return s
}

type environment map[string]string

func (e environment) lookup(name string) (string, bool) {
	text, ok := e[name]
	return text, ok
}

var testEnvironment = environment{
	"HOME": "/home/me", "N": "4000", "ONE": "1", "WORD": "xy", "TOKEN": `s3cr3t /&"é`, "DIR": "data",
	"YAML": "a, b: [c]\nseed: 9", "DSN": "postgres://app:from-env@db/shop",
}

// reading is a study that has been read as the command line reads it.
type reading struct {
	*study.Document
	shop   shop
	faults string
}

func read(text string, sets ...string) reading {
	return readWith(text, study.Options{Sets: sets, LookupEnv: testEnvironment.lookup})
}

func readWith(text string, options study.Options) reading {
	doc, err := study.Read(study.Source{Name: "s.yaml", Dir: "/studies", Text: []byte(text)}, options)
	r := reading{Document: doc, shop: defaultShop()}
	if err == nil {
		doc.Study.Platform.Settings.Decode(&struct{}{})
		doc.Study.Workload.Settings.Decode(&r.shop)
		err = doc.Err()
	}
	if err != nil {
		r.faults = err.Error()
	}
	return r
}

// settings returns the study without its sections, which differ from one reading to the next.
func (r reading) settings() study.Study {
	s := r.Study
	s.Platform.Settings, s.Workload.Settings, s.Load.At, s.Scale.At = study.Section{}, study.Section{}, study.Section{}, study.Section{}
	s.Drivers.At, s.Power = study.Section{}, study.Section{}
	s.Nodes, s.Tenants = unplaced(s.Nodes), slices.Clone(s.Tenants)
	for i := range s.Tenants {
		t := &s.Tenants[i]
		t.Workload.Settings, t.Load.At, t.Nodes = study.Section{}, study.Section{}, unplaced(t.Nodes)
	}
	s.At = study.Section{}
	return s
}

func unplaced(nodes []study.NodeSettings) []study.NodeSettings {
	nodes = slices.Clone(nodes)
	for i := range nodes {
		nodes[i].At = study.Section{}
	}
	return nodes
}

func (r reading) same(other reading) bool {
	return r.faults == "" && other.faults == "" &&
		reflect.DeepEqual(r.settings(), other.settings()) && reflect.DeepEqual(r.shop, other.shop)
}

const workload = "workload: {kind: shop}\n"

// inWorkload returns a study whose workload has these lines, the first of them on line 3.
func inWorkload(lines string) string {
	return "workload:\n  kind: shop\n  " + strings.ReplaceAll(lines, "\n", "\n  ") + "\n"
}
