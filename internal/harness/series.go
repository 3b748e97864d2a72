package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"tilemark/internal/compare"
	"tilemark/internal/platform"
	"tilemark/internal/record"
	"tilemark/internal/study"
)

// Series is a whole study: each variant's plan, and how often each runs.
type Series struct {
	study.Series
	// Plans has one for each variant, or else the study's own.
	Plans    []*Plan
	document *study.Document
}

// NewSeries plans a study. A bad one gives a *study.Faults with all that is wrong in it.
func NewSeries(document *study.Document, kinds Kinds) (*Series, error) {
	s := &Series{Series: document.Series, document: document}
	variants := s.Variants
	if len(variants) == 0 {
		variants = []study.Variant{{Document: document}}
	}
	for _, variant := range variants {
		plan, err := newPlan(variant.Document, kinds)
		if err != nil {
			return nil, err
		}
		plan.Variant, s.Plans = variant, append(s.Plans, plan)
	}
	for _, plan := range s.Plans[1:] {
		first, own := s.Plans[0].Study.Load, plan.Study.Load
		if !slices.Equal(first.Curve, own.Curve) || own.Curve != nil && own.Axis() != first.Axis() {
			own.At.Faultf(`a curve runs every variant at the first one's loads, so none can change "find" or "curve"`)
		}
	}
	if err := document.Err(); err != nil {
		return nil, err
	}
	return s, nil
}

// Name returns the study's.
func (s *Series) Name() string { return s.Redact(s.document.Study.Name) }

// Redact removes the study's secrets from a text.
func (s *Series) Redact(text string) string { return s.document.Redact(text) }

// Disconnect ends the platforms' logins. A nil Series has none.
func (s *Series) Disconnect() {
	if s != nil {
		for _, plan := range s.Plans {
			platform.Disconnect(plan.Platform)
		}
	}
}

// single reports whether the study runs just once.
func (s *Series) single() bool { return len(s.Variants) == 0 && s.Repeat == 1 }

// Fit leaves out the sizes that a platform has no room for.
func (s *Series) Fit(ctx context.Context) {
	for _, plan := range s.Plans {
		if !plan.Deferred() {
			plan.fit(ctx)
		}
	}
}

// Deferred reports whether the platform is checked only after the variant's "before", which may be what starts it.
func (p *Plan) Deferred() bool { return p.Variant.Before != nil && !p.Variant.Optional }

// Within puts the plan's variant, if it has one, before an error.
func (p *Plan) Within(err error) error {
	if err == nil || p.Variant.Name == "" || errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("variant %s: %w", p.Variant.Name, err)
}

// LeaveOut leaves out an optional variant for the error of its check, and returns any other error.
func (p *Plan) LeaveOut(err error) error {
	u, unfit := errors.AsType[*Unfit](err)
	if !unfit || !p.Variant.Optional || errors.Is(err, context.Canceled) {
		return p.Within(err)
	}
	p.LeftOut = p.Redact(strings.TrimSpace(u.Blockers[0].String()))
	return nil
}

// Preflight stops a run that cannot fit, and leaves out the optional variants that cannot, unless the run has begun with them.
func (s *Series) Preflight(ctx context.Context, warn func(string), begun bool) error {
	if !begun { // resumeRun does this itself
		if err := s.undoDeadSwitches(ctx, warn); err != nil {
			return err
		}
	}
	var said []string
	once := func(sentence string) {
		if !slices.Contains(said, sentence) {
			said = append(said, sentence)
			warn(sentence)
		}
	}
	for _, plan := range s.Plans {
		if plan.LeftOut != "" || plan.Deferred() {
			continue
		}
		err := plan.preflight(ctx, once)
		if begun && err != nil {
			return plan.Within(err)
		} else if err := plan.LeaveOut(err); err != nil {
			return err
		}
		if plan.LeftOut != "" {
			warn(fmt.Sprintf("Variant %s is left out. %s", plan.Variant.Name, plan.LeftOut))
		}
	}
	return nil
}

// turn is one repeat that is to run.
type turn struct {
	record.Turn
	plan *Plan
}

// turns returns all repeats, in rounds.
func (s *Series) turns() (turns []turn) {
	plans := slices.DeleteFunc(slices.Clone(s.Plans), func(p *Plan) bool { return p.LeftOut != "" })
	for round, order := range compare.Rounds(len(plans), s.Repeat) {
		for _, i := range order {
			turns = append(turns, turn{record.Turn{Variant: plans[i].Variant.Name, Repeat: round + 1}, plans[i]})
		}
	}
	return turns
}

// Estimate returns about how long the whole run will take.
func (s *Series) Estimate() time.Duration {
	turns := s.turns()
	return turns[0].plan.estimate(true) + estimate(turns[1:])
}

// estimate is for turns that follow the first.
func estimate(turns []turn) (total time.Duration) {
	known := map[*Plan]time.Duration{}
	for _, t := range turns {
		if known[t.plan] == 0 {
			known[t.plan] = t.plan.estimate(false)
		}
		total += known[t.plan]
	}
	return total
}
