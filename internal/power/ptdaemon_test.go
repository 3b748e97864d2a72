package power

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func logLine(at time.Time, watts float64) string {
	return fmt.Sprintf("Time,%s,Watts,%f,Volts,230.000000,Amps,1.000000,PF,0.950000,Mark,run\r\n", at.Format("01-02-2006 15:04:05.000"), watts)
}

// daemon logs the mean of each second, which steps from 100 W to 300 W at a moment.
type daemon struct {
	skew, phase, step time.Duration
	// burst is the lines that are written at once, and held the bytes of the last that wait for the next time.
	burst, held int
	rotate      bool
}

func (d daemon) run(t *testing.T, name string) {
	began, pending := time.Now(), ""
	for n := 0; pause(t.Context(), time.Until(began.Add(d.phase+time.Duration(n)*time.Second)), nil); n++ {
		pending += logLine(time.Now().Add(d.skew), 100+200*min(max((time.Since(began)-d.step).Seconds(), 0), 1))
		if n%d.burst != 0 {
			continue
		}
		flags := os.O_APPEND
		if d.rotate && n == 1 {
			flags = os.O_TRUNC
		}
		file, err := os.OpenFile(name, os.O_WRONLY|flags, 0)
		if err != nil {
			t.Error(err)
			return
		}
		_, err = file.WriteString(pending[:len(pending)-d.held])
		if err := errors.Join(err, file.Close()); err != nil {
			t.Error(err)
		}
		pending = pending[len(pending)-d.held:]
	}
}

func TestALogIsPutOnOurClock(t *testing.T) {
	for name, d := range map[string]daemon{
		"ahead":        {skew: 30 * time.Second, burst: 1},
		"behind":       {skew: -30 * time.Second, burst: 1},
		"another zone": {skew: -7 * time.Hour, burst: 1},
		"half lines":   {skew: 30 * time.Second, burst: 1, held: 57},
		"bursts":       {skew: 30 * time.Second, burst: 4, held: 57},
		"started anew": {skew: 30 * time.Second, burst: 1, rotate: true},
	} {
		t.Run(name, func(t *testing.T) {
			for _, d.phase = range []time.Duration{time.Millisecond, 510 * time.Millisecond, 977 * time.Millisecond} {
				synctest.Test(t, func(t *testing.T) {
					file := filepath.Join(t.TempDir(), "spl.txt")
					write(t, file, strings.Repeat(logLine(time.Now().Add(d.skew+3*time.Second), 900), 50))
					b := open(t, "kind: ptdaemon, file: "+file)
					d.step = 2 * time.Second
					go d.run(t, file)
					wantWatts(t, b.step(d.step, 3*time.Second), 300)
				})
			}
		})
	}
}

func TestOldLinesAreNoReadings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file, old := filepath.Join(t.TempDir(), "spl.txt"), ""
		for n := range 20 {
			old += logLine(time.Now().Add(time.Duration(n)*time.Second), 900)
		}
		write(t, file, old)
		b := open(t, "kind: ptdaemon, file: "+file)
		wantAbsent(t, b.step(0, 5*time.Second), "not growing")
		write(t, file, "")
		time.AfterFunc(5*time.Second-time.Millisecond, func() { write(t, file, old) })
		wantAbsent(t, b.step(0, 5*time.Second), "not growing")
	})
}

func TestPTDaemonMistakes(t *testing.T) {
	file := filepath.Join(t.TempDir(), "spl.txt")
	meter := "kind: ptdaemon, file: " + file
	refused(t, meter, "no such file")
	write(t, file, "  SPEC PTDaemon Tool\n")
	refused(t, meter, "console log")
	for text, want := range map[string]string{"": "no samples yet", logLine(time.Now(), -1): "-1 W"} {
		write(t, file, text)
		if b := open(t, meter); !strings.Contains(b.warnings, want) {
			t.Errorf("the warnings are %q, want %q", b.warnings, want)
		}
	}
}
