package toolout

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// These mark the parts of a client's text.
const (
	iperf3Banner     = "Connecting to host"
	iperf3Footer     = "iperf Done."
	iperf3ServerText = "Server output:"
	iperf3ServerJSON = "Server JSON output:"
)

var (
	// iperf3Title finds what --title puts before each line, after any time of --timestamps.
	iperf3Title = regexp.MustCompile(`^(?:.*\d\d:\d\d:\d\d(?: \d{4}|\S*) |\d{10} )?(.*?):  ` +
		`(?:\[|Connecting to host|Reverse mode|Server |iperf Done)`)
	// iperf3Total's groups are the stream, role, interval's end, rate, its prefix and unit, further columns, and side.
	iperf3Total = regexp.MustCompile(`(?m)\[ *(\d+|SUM)\](?:\[([TR])X-C\])? +0\.00-([\d.]+) +sec +[\d.]+ \w+ +` +
		`([\d.]+) ([KMGT]?)(bits|Bytes)/sec(.*?)(sender|receiver|) *$`)
	iperf3Datagrams = regexp.MustCompile(`([\d.]+) ms +(-?\d+)/ *(\d+)`)
	iperf3Server    = regexp.MustCompile(`^Connecting to host (\S+),`)
)

// readIperf3Text reads the lines of each title apart, since clients that run at once mix their lines.
func readIperf3Text(r *reading, text string) error {
	var titles []string
	byTitle := map[string]*strings.Builder{}
	title := ""
	for line := range strings.Lines(text) {
		if match := iperf3Title.FindStringSubmatch(line); match != nil {
			title = match[1]
		} else if strings.Contains(line, iperf3Banner) {
			title = ""
		}
		if byTitle[title] == nil {
			titles = append(titles, title)
			byTitle[title] = new(strings.Builder)
		}
		byTitle[title].WriteString(line)
	}
	for _, title := range titles {
		part := byTitle[title].String()
		if len(titles) > 1 && !strings.Contains(part, iperf3Banner) && !strings.Contains(part, iperf3Footer) {
			continue // This is what stood before the first run.
		}
		add := func(r *reading, run string) error { return addIperf3TextRun(r, title, run) }
		if err := r.addRuns(part, iperf3Banner, iperf3Footer, add); err != nil {
			return err
		}
	}
	return nil
}

func addIperf3TextRun(r *reading, title, run string) error {
	r.note("iperf3's text gives rates to three digits; --json gives them in full.")
	run, _, _ = strings.Cut(run, iperf3ServerText)
	run, _, _ = strings.Cut(run, iperf3ServerJSON)
	// Old versions sum UDP up in lines that name no side. These follow the last header.
	sideless := strings.Contains(run, "] Sent ") && !strings.Contains(run, " receiver")
	totals := run
	if sideless {
		totals = run[max(0, strings.LastIndex(run, "[ ID]")):]
	}
	// The last line of each role and side counts, since a sum follows its streams.
	var flows [2]iperf3Flow
	direction, ways, streams, sums := forward, 1, 0, 0
	if strings.Contains(run, "Reverse mode,") {
		direction = reverse
	}
	for _, line := range iperf3Total.FindAllStringSubmatch(totals, -1) {
		if line[8] == "" && !sideless {
			continue // This is the first interval.
		}
		flow := &flows[0]
		if line[2] == "R" {
			flow = &flows[1]
			direction, ways = bidirectional, 2
			flows[0].operation, flows[1].operation = forward, reverse
		}
		flow.readTotal(line)
		if line[8] != "sender" && line[1] == "SUM" {
			sums++
		} else if line[8] != "sender" {
			streams++
		}
	}
	if streams == 0 || streams > ways && sums < ways {
		return errors.New("iperf3's text has no total for the receiver; run it with --json")
	}
	t := r.start("")
	t.settings["protocol"] = "TCP"
	t.settings["direction"] = direction
	t.settings["streams"] = strconv.Itoa(streams / ways)
	t.details["server"], t.details["title"] = capture(iperf3Server, run), title
	if sideless && flows[0].lost > 0 {
		r.note(iperf3WorkedOutNote)
	}
	for _, flow := range flows[:ways] {
		if flow.udp {
			t.settings["protocol"] = "UDP"
		}
		if strings.Contains(run, "(omitted)") {
			flow.packetRate = 0 // some versions count the omitted seconds' packets
		}
		if err := flow.addTo(r, t); err != nil {
			return err
		}
	}
	return nil
}

func (f *iperf3Flow) readTotal(line []string) {
	seconds, _ := number(line[3])
	perSecond, _ := number(line[4])
	power := prefixPowers[line[5]]
	if line[6] == "bits" {
		perSecond *= math.Pow(1000, power) / 8
	} else {
		perSecond *= math.Pow(1024, power)
	}
	if line[8] == "sender" {
		f.sent = perSecond
		if count, ok := number(strings.TrimSpace(line[7])); ok {
			f.retransmits = &count
		}
		return
	}
	f.received = perSecond
	f.udp = strings.Contains(line[7], " ms ")
	if match := iperf3Datagrams.FindStringSubmatch(line[7]); match != nil {
		if v, ok := numbers(match[1:], 3); ok {
			f.jitterMS, f.lost, f.packets = v[0], v[1], v[2]
			f.packetRate = (f.packets - f.lost) / seconds
		}
	}
	if line[8] == "" { // The rate is the sender's, and the counts are the receiver's.
		f.sent, f.received = perSecond, 0
		if f.packets > 0 {
			f.received = perSecond * (1 - max(f.lost, 0)/f.packets)
		}
	}
}
