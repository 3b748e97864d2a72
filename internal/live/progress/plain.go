package progress

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
)

const (
	// heartbeat is the time between lines under load.
	heartbeat = 10 * time.Second
	// announceAfter is how long a phase that is usually brief lasts before it gets a line.
	announceAfter = 3 * time.Second
)

// plain writes lines without escape codes, for a log.
type plain struct {
	w io.Writer
	// turn, step and phase are the last that were announced, and written is the time of the last line.
	turn    string
	step    int
	phase   Phase
	written time.Time
	// failing is the last step whose first failures were announced.
	failing int
}

func (p *plain) show(f facts) {
	name := stepName(f.step)
	if f.turn != p.turn {
		p.turn, p.phase = f.turn, ""
		p.line("", f.turn)
	}
	if f.step > p.step { // steps that take turns are announced once each
		p.step, p.phase = f.step, ""
		window := ""
		if f.timing.Passes > 0 {
			window = english.Plural(f.timing.Passes, "measured pass", "measured passes")
		} else if f.timing.Measure > 0 {
			window = "window of " + phrase.Duration(f.timing.Measure)
		}
		p.line(name, join(", ", f.load, purposeOf(f.purpose), window))
	}
	if f.underLoad() {
		if f.failures != "" && f.step > p.failing {
			p.failing = f.step
			p.line(name, f.failures)
		}
		if time.Since(p.written) >= heartbeat {
			figures := join(", ", string(f.phase), f.load, f.clock(), f.throughput, f.nearest, f.timeLeft())
			p.line(name, join("; ", figures, f.failures))
		}
		return
	}
	usuallySlow := f.phase == Provisioning || f.phase == Preparing || f.phase == Idling || f.phase == CleaningUp
	if (usuallySlow || f.inPhase >= announceAfter) && f.phase != p.phase {
		p.phase = f.phase
		p.line(name, string(f.phase))
	}
}

func (p *plain) finished(step record.Step) {
	verdict := fmt.Sprintf("%s at %s", step.Verdict, phrase.Stage(step.Name(), step.Load, step.Scale))
	if step.Variant != "" {
		verdict += " in " + phrase.Line(step.Variant)
	}
	p.line(stepName(step.Number), join(": ", verdict, outcome(step)))
}

func (p *plain) warn(text string) {
	p.line("warning", strings.Join(phrase.Lines(text), "\n  "))
}

func (p *plain) close() {}

func (p *plain) line(subject, text string) {
	p.written = time.Now()
	_, _ = fmt.Fprintln(p.w, join(": ", subject, text))
}
