package search

import "tilemark/internal/record"

// level is all that the trials say of one load.
type level struct {
	load                                            float64
	probesPassed, probesFailed, probesInvalid       int
	confirmsPassed, confirmsFailed, confirmsInvalid int
	// wide is true if a step failed by too much to be an accident of measurement.
	wide bool
	// These index the trials.
	firstConfirmation, latestPass, latestMiss int
}

func (l *level) add(index int, t Trial) {
	confirm := t.Purpose == record.Confirm
	if confirm && !l.hasConfirmation() {
		l.firstConfirmation = index
	}
	switch {
	case t.Verdict == record.Pass && confirm:
		l.confirmsPassed++
	case t.Verdict == record.Pass:
		l.probesPassed++
	case t.Verdict == record.Fail && confirm:
		l.confirmsFailed++
		l.wide = !t.Narrow
	case confirm:
		l.confirmsInvalid++
	case t.Verdict == record.Fail:
		l.probesFailed++
		l.wide = l.wide || !t.Narrow
	default:
		l.probesInvalid++
	}
	if t.Verdict == record.Pass {
		l.latestPass = index
	} else {
		l.latestMiss = index
	}
}

func (l *level) passed() bool { return l.probesPassed+l.confirmsPassed > 0 }

// hasConfirmation reports whether the load has had a confirming step.
func (l *level) hasConfirmation() bool {
	return l.confirmsPassed+l.confirmsFailed+l.confirmsInvalid > 0
}

// setback reports whether the load is ruled out by confirming steps.
// One failure is enough; an invalid step is tried again.
func (l *level) setback() bool { return l.confirmsFailed > 0 || l.confirmsInvalid > 1 }

func (l *level) ruledOut() bool {
	return l.setback() || !l.passed() && (l.probesFailed > 0 || l.probedEnough())
}

// probedEnough reports whether two probes have failed, or two were invalid.
// An invalid probe says nothing, so it does not corroborate a failed one.
func (l *level) probedEnough() bool { return l.probesFailed > 1 || l.probesInvalid > 1 }

// undecided reports whether the load needs another step of the kind that it last had.
func (l *level) undecided(c Config) bool {
	if l.hasConfirmation() {
		return !l.setback() && l.confirmsPassed < c.Confirmations
	}
	return !l.passed() && !l.ruledOut()
}

// state is where a search stands.
type state struct {
	Config
	evidence
	// last is the latest load tried, and above the lowest that is ruled out.
	// Under that, below is the highest that passed, and confirmed the highest confirmed.
	last, above, below, confirmed *level
	// corroborated is true if a load a little higher than above is ruled out by a real failure as well.
	corroborated, confirming bool
	setbacks                 int
}

func stateOf(c Config, trials []Trial) state {
	s := state{Config: c, evidence: evidenceOf(trials)}
	levels := map[float64]*level{}
	for i, t := range trials {
		if levels[t.Load] == nil {
			levels[t.Load] = &level{load: t.Load}
		}
		s.last = levels[t.Load]
		s.last.add(i, t)
		s.confirming = s.confirming || t.Purpose == record.Confirm
	}
	for _, l := range levels {
		if l.ruledOut() && (s.above == nil || l.load < s.above.load) {
			s.above = l
		}
		if l.setback() {
			s.setbacks++
		}
	}
	for _, l := range levels {
		failed := l.ruledOut() && l.probesFailed+l.confirmsFailed > 0
		if failed && l != s.above && l.load <= s.above.load*(1+3*c.resolutionAt(s.above.load)) {
			s.corroborated = true
		}
		if !l.passed() || s.above != nil && l.load >= s.above.load {
			continue
		}
		s.below = higherOf(s.below, l)
		if l.confirmsPassed >= c.Confirmations {
			s.confirmed = higherOf(s.confirmed, l)
		}
	}
	return s
}

func higherOf(a, b *level) *level {
	if a != nil && a.load > b.load {
		return a
	}
	return b
}
