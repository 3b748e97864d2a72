package qos_test

import (
	"strings"
	"testing"
	"time"

	"tilemark/internal/judge/qos"
	"tilemark/internal/record"
)

func beside(taken, share, peak float64) func(*sample) {
	return func(s *sample) {
		programs := []record.Program{{Name: "make", CPUs: 1.5}}
		s.Others = []record.Interference{{Host: "h", CPUs: 1.5, Taken: taken, Share: share, PeakShare: peak, Programs: programs}}
	}
}

func probing(s *sample)   { s.Plan.Purpose = record.Probe }
func shared(s *sample)    { s.Plan.Shared = true }
func unsettled(s *sample) { s.Unsettled = true }

func trackingFull(s *sample) {
	s.Counted = []record.Counters{{Kind: record.OfHost, Name: "h", Values: map[record.Counter]float64{record.TrackingFull: 0.05}}}
}

func TestWhatOthersOrAnEarlierStepCanExplainIsInvalid(t *testing.T) {
	slow := func() *sample { return healthy(5000).slow(500, time.Minute) }
	hog, burst := beside(0.5, 0.5, 0.5), beside(0.02, 0.02, 0.4)
	for name, c := range map[string]struct {
		step    *sample
		verdict record.Verdict
		reason  string
	}{
		"a miss":                  {slow().with(probing).with(hog), record.Invalid, `on h took 50% of the CPU time that the run wanted, so the miss may be their doing: "make" (1.50 CPUs)`},
		"a starved server's 503s": {healthy(5000).failing(500, record.BadStatus).with(hog), record.Invalid, "Other programs"},
		"a service's 500s, beside a starved driver": {healthy(5000).failing(500, record.BadStatus).with(literal).with(hog), record.Fail, "by status"},
		"its slowness": {slow().with(literal).with(hog), record.Invalid, "Other programs"},
		"its 503s, if it was starved too": {healthy(5000).failing(500, record.BadStatus).with(literal).with(hog).with(func(s *sample) {
			s.Others[0].FromService = new(0.4)
		}), record.Invalid, "Other programs"},
		"a fixed load's figures":   {healthy(5000).with(hog), record.Invalid, "the figures are not the platform's alone"},
		"a probe that passed":      {healthy(5000).with(probing).with(hog), record.Pass, ""},
		"on purpose":               {slow().with(hog).with(shared), record.Fail, "buy took"},
		"a desktop's background":   {slow().with(beside(0.06, 0.06, 0.15)), record.Fail, "buy took"},
		"a nearly idle driver":     {healthy(5000).with(beside(0.02, 0.6, 0)), record.Pass, ""},
		"others on spare CPUs":     {slow().with(beside(0, 0, 0)), record.Fail, "buy took"},
		"a burst beside a miss":    {slow().with(burst), record.Invalid, "40% of the CPU time that the run wanted for some seconds"},
		"a burst beside a pass":    {healthy(5000).with(burst), record.Pass, ""},
		"a lost write":             {slow().with(hog).with(func(s *sample) { s.Audits[0].Findings = []string{"gone."} }), record.Fail, "The audit failed"},
		"a full tracking table":    {slow().with(probing).with(trackingFull), record.Invalid, "nf_conntrack_max"},
		"a probe that bore it":     {healthy(5000).with(probing).with(trackingFull), record.Pass, ""},
		"the last step's backlog":  {slow().with(probing).with(unsettled), record.Invalid, "had not recovered"},
		"a pass in spite of that":  {healthy(5000).with(probing).with(unsettled), record.Pass, ""},
		"figures in spite of that": {healthy(5000).with(unsettled), record.Invalid, "had not recovered"},
	} {
		step := qos.Judge(c.step.Evidence)
		if step.Verdict != c.verdict || c.reason != "" && !strings.Contains(step.Reasons[0], c.reason) {
			t.Errorf("%s: %s %q", name, step.Verdict, step.Reasons)
		}
	}
}
