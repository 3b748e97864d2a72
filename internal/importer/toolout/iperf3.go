package toolout

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"tilemark/internal/record"
)

var (
	iperf3Mark = regexp.MustCompile(`"version"\s*:\s*"iperf 3|"test_start"\s*:|"sum_received"\s*:|` +
		`\{"event":\s*"(error|end)",\s*"data":|iperf Done\.|Connecting to host \S+, port \d+|` + iperf3Message.String())
	// With --timestamps, a message does not start its line. A title, which could be "iperf3", has two spaces after it.
	iperf3Message = regexp.MustCompile(`(?m:(?:^iperf3: \S|iperf3: (?:error|interrupt) - |` +
		`iperf3: the (?:client|server) ).*$)`)
	iperf3Warning = regexp.MustCompile(`(?mi)^warning: .*$`)

	packetRate  = rate("packet_rate", record.OpsPerSecond)
	retransmits = defect("retransmits", record.Count)
	jitter      = defect("jitter", record.Milliseconds)
	lostPackets = defect("lost_packets", record.Count)
	loss        = defect("loss", record.Ratio)
)

const iperf3WorkedOutNote = "This version of iperf3 gives no received rate for UDP, " +
	"so bandwidth is worked out from the packets that were not lost."

// iperf3Flow is the traffic in one direction. Its rates are 0 where they are unknown.
type iperf3Flow struct {
	// operation is empty unless the test ran both ways.
	operation string
	// sent and received are in bytes a second.
	sent, received float64
	// blind marks a sending server, which is not told what arrived.
	blind       bool
	retransmits *float64
	udp         bool
	// packets counts the lost ones too.
	packets, lost, packetRate, jitterMS float64
}

func readIperf3(text string) (Output, error) {
	for _, line := range iperf3Message.FindAllString(text, -1) {
		if !strings.HasPrefix(line, "iperf3: OUT OF ORDER") { // Old versions say this of a datagram, and go on.
			return Output{}, fmt.Errorf("iperf3 failed: %s", quote(line))
		}
	}
	var r reading
	noteIperf3Warnings(&r, text)
	// A client's text may hold JSON too: its parameters with --debug, and the server's with --get-server-output.
	clientText := strings.Contains(text, iperf3Banner) &&
		(strings.Contains(text, iperf3ServerJSON) || !strings.Contains(text, `"test_start"`))
	read := readIperf3JSON
	if clientText || !objectStart.MatchString(text) {
		read = readIperf3Text
	} else if strings.Contains(text, iperf3Footer) {
		r.note("The file also holds a run in iperf3's text, which is left out; give that a file of its own.")
	}
	if err := read(&r, text); err != nil {
		return Output{}, err
	}
	return r.output()
}

func noteIperf3Warnings(r *reading, text string) {
	for _, line := range iperf3Warning.FindAllString(text, mostNotes) {
		r.note("iperf3 warned: %s.", quote(line))
	}
}

func (f iperf3Flow) addTo(r *reading, t *trial) error {
	if f.blind {
		r.note("A server that sends is not told what arrived, so only its own rate is given; " +
			"the client's output has the rest.")
	} else if f.received <= 0 {
		return errors.New("iperf3's receiver reported no data; the test was broken off, or its traffic was blocked")
	}
	t.add(bandwidth, f.operation, f.received)
	t.add(bandwidthSent, f.operation, f.sent)
	if f.retransmits != nil && *f.retransmits != -1 {
		t.add(retransmits, f.operation, *f.retransmits)
	}
	if f.udp && !f.blind && f.packets > 0 {
		t.add(packetRate, f.operation, f.packetRate)
		t.add(jitter, f.operation, f.jitterMS)
		t.add(lostPackets, f.operation, f.lost)
		t.add(loss, f.operation, f.lost/f.packets)
	}
	return nil
}

// The directions of a test. Forward is from the client to the server.
const (
	forward       = "forward"
	reverse       = "reverse"
	bidirectional = "bidirectional"
)
