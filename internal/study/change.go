package study

import (
	"reflect"
	"strings"
	"time"

	"tilemark/internal/node"
)

// Elastic has the servers of one role join and leave under load, on a schedule or else by a rule.
type Elastic struct {
	Schedule []Resize
	// Rule is nil if there is a schedule.
	Rule *CPURule
	// At is the section, for faults that only a workload can see.
	At Section
}

// Resize is a number of servers, from a time after the start of the window.
type Resize struct {
	At    time.Duration `study:"at,required,max=30d"`
	Count int           `study:"count,required,min=1,max=10000"`
}

// CPURule adds a server when they use more than a share of their CPUs, and removes one when the rest would use less than another.
type CPURule struct {
	Above Percent       `study:"above,min=1%,max=100%"`
	Below Percent       `study:"below,max=100%"`
	Every time.Duration `study:"every,min=1s,max=1h"`
	// Most bounds the servers. The fewest are those that the step starts with.
	Most int `study:"max_count,required,min=2,max=10000"`
}

func decodeElastic(s Section) *Elastic {
	var given struct {
		Schedule []Resize `study:"schedule"`
		CPU      Section  `study:"cpu"`
	}
	if s.Decode(&given); !s.Exists() {
		return nil
	}
	e := &Elastic{Schedule: given.Schedule, At: s}
	if given.CPU.Exists() == (s.Key("schedule").Len() > 0) {
		s.Faultf("elastic needs either a schedule, such as [{at: 30s, count: 2}], or a rule, such as cpu: {max_count: 4}")
	}
	for i := 1; i < len(e.Schedule); i++ {
		if e.Schedule[i].At <= e.Schedule[i-1].At {
			s.Key("schedule").Index(i).Key("at").Faultf("the times of a schedule must rise")
		}
	}
	if given.CPU.Exists() {
		e.Rule = &CPURule{Above: 0.8, Below: 0.5, Every: 5 * time.Second}
		if given.CPU.Decode(e.Rule); e.Rule.Below >= e.Rule.Above {
			given.CPU.Faultf(`"below" must be less than "above", or servers would come and go for ever`)
		}
	}
	return e
}

// Failover has a node destroyed or evicted under load.
type Failover struct {
	Node node.Name
	// After is how long after the start of the window. It is nil for a quarter of the window.
	After *time.Duration
	Evict bool
	At    Section
}

func decodeFailover(s Section) *Failover {
	var given struct {
		Node  string         `study:"node,required"`
		At    *time.Duration `study:"at,max=30d"`
		Evict bool           `study:"evict"`
	}
	if s.decode(reflect.ValueOf(&given).Elem(), rules{}); !s.Exists() {
		return nil
	}
	return &Failover{Node: node.Name(strings.ToLower(given.Node)), After: given.At, Evict: given.Evict, At: s}
}
