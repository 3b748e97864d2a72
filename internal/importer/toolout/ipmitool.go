package toolout

import (
	"fmt"
	"regexp"
	"strings"

	"tilemark/internal/record"
)

var (
	dcmiMark    = regexp.MustCompile(`(?i)Instantaneous\s+power\s+reading:`)
	dcmiNow     = regexp.MustCompile(`(?i)^\s*(\d+)\s+Watts`)
	dcmiAverage = regexp.MustCompile(`(?i)Average\s+power\s+reading\s+over\s+sample\s+period:\s*(\d+)\s+Watts`)
	dcmiState   = regexp.MustCompile(`(?i)Power\s+reading\s+state\s+is:\s*((?:de)?activated)`)

	errDeactivated = fmt.Errorf("%w: the BMC's state is \"deactivated\", so its watts mean nothing", ErrNoReading)
)

// DCMIWatts reads what `ipmitool dcmi power reading` prints.
func DCMIWatts(text string) (record.Watts, error) {
	replies := dcmiMark.Split(text, 2)
	if len(replies) < 2 {
		return 0, fmt.Errorf("%w in ipmitool's output, which ends with %s", ErrNoReading, lastLines(text))
	}
	reply, err := dcmiSnapshot(replies[1])
	return reply.now, err
}

func dcmiSnapshot(text string) (snapshot, error) {
	now, ok := number(capture(dcmiNow, text))
	switch state := strings.ToLower(capture(dcmiState, text)); {
	case !ok || state == "":
		return snapshot{}, truncated(`a reading should have its watts, and end with "Power reading state is"`)
	case state != "activated":
		return snapshot{}, errDeactivated
	}
	average, _ := number(capture(dcmiAverage, text))
	return snapshot{record.Watts(now), record.Watts(average)}, nil
}

func readIPMItool(text string) (Output, error) {
	var replies []snapshot
	var fault error
	for _, part := range dcmiMark.Split(text, -1)[1:] {
		reply, err := dcmiSnapshot(part)
		if err != nil {
			fault = err
		}
		replies = append(replies, reply)
	}
	return readReplies(replies, fault)
}
