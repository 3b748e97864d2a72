package toolout

import (
	"errors"
	"fmt"
	"regexp"

	"tilemark/internal/record"
)

var (
	iperf3Mark    = regexp.MustCompile(`"version"\s*:\s*"iperf 3|"test_start"\s*:|"sum_received"\s*:|(?m:^iperf3: |^iperf Done\.|^Connecting to host \S+, port \d+)`)
	iperf3Failure = regexp.MustCompile(`(?m)^iperf3: .*$`)
	iperf3Warning = regexp.MustCompile(`(?mi)^warning: .*$`)

	packetRate  = rate("packet_rate", record.OpsPerSecond)
	retransmits = flaw("retransmits", record.Count)
	jitter      = flaw("jitter", record.Milliseconds)
	lostPackets = flaw("lost_packets", record.Count)
	loss        = flaw("loss", record.Ratio)
)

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
	if line := iperf3Failure.FindString(text); line != "" {
		return Output{}, fmt.Errorf("iperf3 failed: %s", quote(line))
	}
	if !objectStart.MatchString(text) {
		return readRuns(text, "Connecting to host", "iperf Done.", addIperf3TextRun)
	}
	var r reading
	noteIperf3Warnings(&r, text)
	if err := readIperf3JSON(&r, text); err != nil {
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
		r.note("A server that sends is not told what arrived, so only its own rate is given; the client's output has the rest.")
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
