package toolout

import (
	"errors"
	"regexp"
	"strings"
	"time"

	"tilemark/internal/record"
)

var (
	ptdaemonConsole = regexp.MustCompile(`SPEC PTDaemon Tool|Selected power meter '`)
	// The first Watts is the total; each channel of the analyser repeats the key.
	ptdaemonSample = regexp.MustCompile(
		`(?im)^[ "]*Time"?[,;\t]([^,;\t\n]*)[,;\t][ "]*Watts"?[,;\t]([^,;\t\n]*)([,;\t][ "]*[A-Z])?`)
	ptdaemonTime = regexp.MustCompile(`^Time,([^,]*),`)
	ptdaemonMark = regexp.MustCompile(ptdaemonConsole.String() + "|" + ptdaemonSample.String())
)

// ErrPTDaemonConsole is for the file that lies beside the log of samples, and is easily taken for it.
var ErrPTDaemonConsole = errors.New("this is PTDaemon's console log, which has no samples; " +
	"give the log that its option -l names, often spl.txt")

// IsPTDaemonConsole reports whether a text is what PTDaemon prints, and no log of samples.
func IsPTDaemonConsole(text string) bool {
	return ptdaemonConsole.MatchString(text) && !ptdaemonSample.MatchString(text)
}

// PTDaemonWatts reads a line of the log.
// The watts count only if the next key follows, since a line may be cut within them.
func PTDaemonWatts(line string) (record.Watts, bool) {
	match := ptdaemonSample.FindStringSubmatch(line)
	if match == nil || match[3] == "" {
		return 0, false
	}
	watts, ok := number(strings.Trim(match[2], ` "`))
	return record.Watts(watts), ok
}

// PTDaemonTime reads the time at the start of a line, which need not be whole.
// The log has no zone, so the time is given as UTC.
func PTDaemonTime(line string) (time.Time, bool) {
	at, err := time.Parse("01-02-2006 15:04:05", capture(ptdaemonTime, line))
	return at, err == nil
}

func readPTDaemon(text string) (Output, error) {
	if IsPTDaemonConsole(text) {
		return Output{}, ErrPTDaemonConsole
	}
	var r reading
	var readings []record.Watts
	unread := 0
	for line := range strings.Lines(text) {
		if watts, ok := PTDaemonWatts(line); ok {
			readings = append(readings, watts)
		} else if strings.Contains(strings.ToLower(line), "watts") {
			unread++
		}
	}
	if unread > 0 {
		r.note("%d of the lines are cut short or have no number of watts, and are left out.", unread)
	}
	if unread > 1 && unread*20 > len(readings) {
		return Output{}, errors.New("over 5% of the samples have no number of watts, such as Watts,491.4")
	}
	if err := r.addWatts(r.start(""), readings); err != nil {
		return Output{}, err
	}
	return r.output()
}
