package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"tilemark/internal/live/progress"
	"tilemark/internal/record"
	"tilemark/internal/runfolder"
)

// sink is the way out of a run, to its folder and its display. It alone removes the study's secrets, so no other code
// has to. Names that tilemark makes up, such as those of nodes and operations, hold none and are left as they are.
type sink struct {
	redact  func(string) string
	folder  *runfolder.Folder
	display progress.Display
	// recorded may be nil.
	recorded func(record.Second)
	// step is nil outside one.
	step *runfolder.StepWriter
	// begun counts the steps that the sinks of all repeats have begun.
	begun *atomic.Int64
}

// forRepeat returns a sink with a step of its own, since the repeats of a round may each have one under way.
func (s *sink) forRepeat() *sink { return new(*s) }

func (s *sink) warn(sentence string) { s.display.Warn(s.redact(sentence)) }

// BeginStep implements step.Output.
func (s *sink) BeginStep(plan record.StepPlan) (err error) {
	s.begun.Add(1)
	s.step, err = s.folder.BeginStep(plan)
	return err
}

// closeStep closes the step's files, and reports whether a step had begun.
func (s *sink) closeStep() (begun bool, _ error) {
	if s.step == nil {
		return false, nil
	}
	err := s.step.Close()
	s.step = nil
	return true, err
}

// AppendSeconds implements step.Output. The examples of failures can quote a request or a reply.
func (s *sink) AppendSeconds(seconds []record.Second) error {
	for _, second := range seconds {
		tallies := slices.Concat(second.Measured, second.Unmeasured)
		for _, leg := range second.Legs {
			tallies = append(tallies, leg.Measured...)
		}
		for _, tally := range tallies {
			for i := range tally.Failures {
				s.clean(&tally.Failures[i].Example)
			}
		}
		if s.recorded != nil {
			s.recorded(second)
		}
	}
	return s.step.Append(seconds...)
}

// AppendCounters implements step.Output.
func (s *sink) AppendCounters(counters []record.Counters) error {
	for i, c := range counters {
		if c.Kind != record.OfNode && c.Kind != record.OfDriver && c.Kind != record.OfGuest {
			s.clean(&counters[i].Name)
		}
	}
	return s.step.AppendCounters(counters...)
}

// WriteFile implements step.Output.
func (s *sink) WriteFile(node, name string, content []byte) error {
	return s.step.WriteFile(node, name, s.cleanText(content))
}

// WriteImage implements step.Output.
func (s *sink) WriteImage(node, name string, content []byte) error {
	return s.step.WriteFile(node, name, content)
}

func (s *sink) appendLog(node, name string, log []byte) error {
	return s.folder.AppendNodeFile(node, name, s.cleanText(log))
}

func (s *sink) appendHookLog(log []byte) error { return s.appendLog("controller", "hooks.log", log) }

func (s *sink) writeNodeFile(node, name string, content []byte) error {
	return s.folder.WriteNodeFile(node, name, s.cleanText(content))
}

// markUnfinished says why a run has no verdict of its own. Without an error it
// is still going, or will be found like this after being killed.
func (s *sink) markUnfinished(summary *record.Summary, err error) {
	reason := "The run has not finished."
	switch {
	case errors.Is(err, context.Canceled):
		reason = "The run was interrupted."
	case err != nil:
		reason = "The run was ended by a fault: " + s.redact(err.Error())
	}
	summary.Verdict = record.Invalid
	summary.Reasons = []string{reason, fmt.Sprintf("To go on with it, run: tilemark run --resume %q", s.folder.Dir())}
}

func (s *sink) clean(texts ...*string) {
	for _, text := range texts {
		*text = s.redact(*text)
	}
}

// sentence redacts a text before it capitalises it, since a secret at its start would not be recognised afterwards.
func (s *sink) sentence(text string) string { return record.Sentence(s.redact(text)) }

func (s *sink) cleaned(texts []string) []string {
	texts = slices.Clone(texts)
	for i := range texts {
		s.clean(&texts[i])
	}
	return texts
}

func (s *sink) cleanText(text []byte) []byte { return []byte(s.redact(string(text))) }

func (s *sink) cleanHost(host record.Host) record.Host {
	s.clean(&host.Name, &host.Address)
	if host.System != nil {
		host.System = new(s.cleanSystem(*host.System))
	}
	return host
}

func (s *sink) cleanSystem(system record.System) record.System {
	system.Facts = maps.Clone(system.Facts)
	for name, value := range system.Facts {
		system.Facts[name] = s.redact(value)
	}
	return system
}

func (s *sink) cleanNode(n record.Node) record.Node {
	s.clean(&n.Host, &n.Held, &n.Image, &n.ImageID)
	return n
}

func (s *sink) cleanLocations(places ...*record.Location) {
	for _, place := range places {
		s.clean(&place.Host, &place.Datastore, &place.Disk)
	}
}

// cleanAccount comes before a step is judged, so that its result is what its stored records give.
func (s *sink) cleanAccount(a *record.Account) {
	a.NodeFailures, a.InvalidReasons = s.cleaned(a.NodeFailures), s.cleaned(a.InvalidReasons)
	for i := range a.Audits {
		a.Audits[i].Findings = s.cleaned(a.Audits[i].Findings)
	}
	for i := range a.Usage {
		s.clean(&a.Usage[i].Host)
	}
	for i := range a.Infra {
		s.clean(&a.Infra[i].Failure)
		s.cleanLocations(&a.Infra[i].From, &a.Infra[i].To)
	}
	for i := range a.Moves {
		s.cleanLocations(&a.Moves[i].From, &a.Moves[i].To)
	}
	s.cleanMetering(a.Power)
	s.cleanMetering(a.Idle)
}

func (s *sink) cleanMetering(m *record.Metering) {
	if m == nil {
		return
	}
	m.Hosts = s.cleaned(m.Hosts)
	names := map[string]string{}
	for address, name := range m.Names {
		names[s.redact(address)] = s.redact(name)
	}
	m.Names = names
	for i := range m.Meters {
		s.clean(&m.Meters[i].Host, &m.Meters[i].Source)
	}
	for i := range m.Readings {
		s.clean(&m.Readings[i].Failure)
	}
}
