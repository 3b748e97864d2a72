package progress

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/charmbracelet/x/ansi"

	"tilemark/internal/record"
)

var (
	plan = record.StepPlan{
		Number: 3, Purpose: record.Probe, Load: record.Load{Users: 6400},
		Timing: record.Timing{Ramp: 3 * time.Second, Warmup: 2 * time.Second, Measure: 20 * time.Second},
	}
	operations = []record.Operation{{
		Name: "Join\x1b[2JAuction", Limits: []record.LimitResult{{Percentile: 99, Limit: 4000, Measured: new(record.Millis(1200))}},
	}}
	failed = record.Step{
		Number: 3, Load: plan.Load, Verdict: record.Fail,
		Reasons: []string{"Node auction-1 died.\npanic: oops", "A backlog was building."},
	}
)

func measuring(elapsed time.Duration) Status {
	return Status{
		Phase: Measuring, Step: &plan, Elapsed: elapsed, Throughput: new(2719.4), Operations: operations, Left: 2 * time.Minute,
	}
}

// pass lets simulated time go by.
func pass(d time.Duration) {
	<-time.After(d)
	synctest.Wait()
}

func TestPlainLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		s := New(&out, false, true)
		s.Update(Status{Phase: Provisioning})
		pass(time.Minute)
		s.Update(Status{Phase: Preparing, Step: &plan})
		s.Update(Status{Phase: Arriving, Step: &plan})
		pass(100 * time.Millisecond)
		for elapsed := time.Duration(0); elapsed < 25*time.Second; elapsed += 500 * time.Millisecond {
			s.Update(measuring(elapsed + time.Second/2))
			pass(500 * time.Millisecond)
		}
		s.Update(Status{Phase: Draining, Step: &plan})
		s.Update(Status{Phase: Auditing, Step: &plan})
		pass(time.Minute)
		s.Finished(failed)
		s.Finished(record.Step{Number: 4, Load: plan.Load, Verdict: record.Pass, Operations: operations})
		s.Update(Status{Phase: CleaningUp})
		s.Close()
		s.Update(Status{Phase: Provisioning})
		s.Warn("Mind\x07 this.\nAnd this.")
		want := `provisioning
step 3: 6,400 users, probe, window of 20 s
step 3: loading data
step 3: measuring, 6,400 users, 10 s of 25 s, 2,719 ops/s, JoinAuction p99 1.2 s of 4 s, about 2 min left
step 3: measuring, 6,400 users, 20 s of 25 s, 2,719 ops/s, JoinAuction p99 1.2 s of 4 s, about 2 min left
step 3: auditing
step 3: fail at 6,400 users: Node auction-1 died.
step 4: pass at 6,400 users: JoinAuction p99 1.2 s of 4 s
cleaning up
warning: Mind this.
  And this.
`
		if out.String() != want {
			t.Errorf("got:\n%s\nwant:\n%s", &out, want)
		}
	})
}

// terminal keeps the rows that a terminal would show, and fails on any code that the live area should not need.
type terminal struct {
	t           *testing.T
	rows        []string
	row, column int
}

var token = regexp.MustCompile(`(?s)\x1b\[(\d*)([AJm])|.`)

func (term *terminal) Write(data []byte) (int, error) {
	for _, m := range token.FindAllStringSubmatch(string(data), -1) {
		for len(term.rows) <= term.row {
			term.rows = append(term.rows, "")
		}
		line := []rune(term.rows[term.row])
		switch {
		case m[2] == "m":
		case m[2] == "A":
			n, _ := strconv.Atoi(m[1])
			term.row -= max(n, 1)
		case m[2] == "J":
			term.rows = append(term.rows[:term.row], string(line[:term.column]))
		case m[0] == "\n":
			term.row, term.column = term.row+1, 0
		case m[0] == "\r":
			term.column = 0
		case m[0] < " ":
			term.t.Errorf("unexpected control character in %q", data)
		default:
			term.rows[term.row] = string(line[:term.column]) + m[0] + string(line[min(term.column+1, len(line)):])
			term.column++
		}
	}
	return len(data), nil
}

func (term *terminal) want(text string) {
	term.t.Helper()
	got := regexp.MustCompile(`(?m) +$`).ReplaceAllString(strings.Join(term.rows, "\n"), "")
	if got = strings.TrimRight(got, "\n"); got != text {
		term.t.Errorf("the terminal shows:\n%s\nwant:\n%s", got, text)
	}
}

func onTerminal(t *testing.T, columns, rows int) (*Screen, *terminal) {
	term := &terminal{t: t}
	return newScreen(&live{w: term, colour: true, size: func() (int, int) { return columns, rows }}), term
}

func TestLiveArea(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, term := onTerminal(t, 80, 24)
		s.Update(Status{Phase: Preparing, Step: &plan, Left: time.Minute})
		pass(30 * time.Second)
		term.want("\nloading data for 30 s · 6,400 users · step 3, probe\nabout 30 s left")

		s.Update(measuring(10 * time.Second))
		s.Warn("Mind this.")
		s.Finished(failed)
		const above = "warning: Mind this.\n✗ fail    step 3   6,400 users  Node auction-1 died."
		term.want(above + `

measuring · 6,400 users · step 3, probe
████████████████░░░░░░░░░░░░░░░░░░░░░░░░ 10 s of 25 s
2,719 ops/s · JoinAuction p99 1.2 s of 4 s
about 2 min left`)

		s.Close()
		s.Close()
		s.Update(measuring(0))
		term.want(above)
	})
}

func TestLiveAreaFitsAnyTerminal(t *testing.T) {
	for columns := 1; columns < 70; columns++ {
		for _, rows := range []int{1, 2, 4, 24} {
			s, term := onTerminal(t, columns, rows)
			s.Update(measuring(time.Hour))
			s.Update(Status{Phase: Ramping, Step: &record.StepPlan{Number: 1}})
			s.Update(measuring(time.Second))
			s.mu.Lock()
			for i, line := range term.rows {
				if i >= rows || i > 0 && ansi.StringWidth(line) >= columns {
					t.Errorf("%d by %d: row %d is %q", columns, rows, i, line)
				}
			}
			s.mu.Unlock()
			s.Close()
			term.want("")
		}
	}
}

func TestConcurrentCallsWithoutColour(t *testing.T) {
	var out bytes.Buffer
	s := New(&out, true, false)
	var callers sync.WaitGroup
	for i := range 20 {
		callers.Go(func() {
			s.Update(measuring(time.Duration(i) * time.Second))
			s.Warn("Mind this.")
			s.Finished(failed)
		})
	}
	callers.Wait()
	s.Close()
	if text := out.String(); regexp.MustCompile(`\x1b\[\d*m`).MatchString(text) || strings.Count(text, "warning: Mind this.\n") != 20 {
		t.Errorf("got %q", text)
	}
}
