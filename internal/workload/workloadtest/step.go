package workloadtest

import (
	"iter"
	"sync"
	"testing"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/judge/qos"
	"tilemark/internal/record"
)

// Step is a step that has been driven, and can be audited and judged.
type Step struct {
	Plan    record.StepPlan
	Seconds []record.Second

	mu       sync.Mutex
	writes   []record.Write
	evidence qos.Evidence
}

// Drive runs a population through one step.
func Drive(t *testing.T, population driver.Population, plan record.StepPlan) *Step {
	t.Helper()
	s := &Step{Plan: plan, evidence: qos.NewEvidence(plan)}
	window := driver.NewSimulatedWindow(plan.Timing, nil)
	step := window.Add(driver.Plan{
		Step: plan.Number, Seed: 1, Profile: plan.Profile, Load: plan.Load, Path: plan.Path,
		Timing: plan.Timing, Rules: plan.Rules[0], Share: driver.Share{Of: 1},
	}, population, s)
	if err := step.Connect(t.Context()); err != nil {
		t.Fatal(err)
	}
	s.evidence.Window = window.Run(t.Context(), time.Now())
	return s
}

// Second implements driver.Sink.
func (s *Step) Second(second record.Second) {
	s.Seconds = append(s.Seconds, second)
	s.evidence.Instances[0].Records.Add(second)
}

// Acknowledged implements driver.Sink.
func (s *Step) Acknowledged(w record.Write) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writes = append(s.writes, w)
}

// Writes returns the acknowledged writes, for an audit.
func (s *Step) Writes() iter.Seq2[record.Write, error] {
	return func(yield func(record.Write, error) bool) {
		for _, w := range s.writes {
			if !yield(w, nil) {
				return
			}
		}
	}
}

// Judge gives the step its verdict, with the findings of its audit.
func (s *Step) Judge(audit []string) record.Step {
	s.evidence.Audits[0].Findings = audit
	return qos.Judge(s.evidence)
}
