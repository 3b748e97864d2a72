package toolout

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
)

var (
	// iperf3Total's groups are the stream, role, interval's end, rate, its prefix and unit, further columns, and side.
	iperf3Total     = regexp.MustCompile(`(?m)^\[ *(\d+|SUM)\](?:\[([TR])X-C\])? +0\.00-([\d.]+) +sec +[\d.]+ \w+ +([\d.]+) ([KMGT]?)(bits|Bytes)/sec(.*)(sender|receiver) *$`)
	iperf3Datagrams = regexp.MustCompile(`([\d.]+) ms +(-?\d+)/ *(\d+)`)
	iperf3Server    = regexp.MustCompile(`^Connecting to host (\S+),`)
)

func addIperf3TextRun(r *reading, run string) error {
	r.note("iperf3's text gives rates to three digits; --json gives them in full.")
	noteIperf3Warnings(r, run)
	run, _, _ = strings.Cut(run, "Server output:")
	// The last line of each role and side counts, since a sum follows its streams.
	var flows [2]iperf3Flow
	direction, ways, streams, sums := forward, 1, 0, 0
	if strings.Contains(run, "Reverse mode,") {
		direction = reverse
	}
	for _, line := range iperf3Total.FindAllStringSubmatch(run, -1) {
		flow := &flows[0]
		if line[2] == "R" {
			flow, direction, ways = &flows[1], bidirectional, 2
			flows[0].operation, flows[1].operation = forward, reverse
		}
		flow.readTotal(line)
		if line[8] == "receiver" && line[1] == "SUM" {
			sums++
		} else if line[8] == "receiver" {
			streams++
		}
	}
	if streams == 0 || streams > ways && sums < ways {
		return errors.New("iperf3's text has no total for the receiver; run it with --json")
	}
	t := r.start("")
	t.settings["protocol"], t.settings["direction"], t.settings["streams"] = "TCP", direction, strconv.Itoa(streams/ways)
	t.details["server"] = capture(iperf3Server, run)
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
	power := map[string]float64{"K": 1, "M": 2, "G": 3, "T": 4}[line[5]]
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
	if match := iperf3Datagrams.FindStringSubmatch(line[7]); match != nil {
		if v, ok := numbers(match[1:], 3); ok {
			f.udp, f.jitterMS, f.lost, f.packets, f.packetRate = true, v[0], v[1], v[2], (v[2]-v[1])/seconds
		}
	}
}
