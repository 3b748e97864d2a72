package toolout

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

type iperf3Report struct {
	Error string `json:"error"`
	Title string `json:"title"`
	// Event and Data are set in the lines of --json-stream.
	Event string          `json:"event"`
	Data  json.RawMessage `json:"data"`
	Start struct {
		Version string `json:"version"`
		Cookie  string `json:"cookie"`
		Server  struct {
			Host string `json:"host"`
		} `json:"connecting_to"`
		Client *struct {
			Host string `json:"host"`
		} `json:"accepted_connection"`
		Test struct {
			Protocol  string      `json:"protocol"`
			Streams   int         `json:"num_streams"`
			BlockSize float64     `json:"blksize"`
			Duration  json.Number `json:"duration"`
			Bytes     json.Number `json:"bytes"`
			Bitrate   json.Number `json:"target_bitrate"`
			Reverse   int         `json:"reverse"`
		} `json:"test_start"`
	} `json:"start"`
	End struct {
		Streams      []struct{} `json:"streams"`
		Sum          iperf3Sums `json:"sum"`
		Sent         iperf3Sums `json:"sum_sent"`
		Received     iperf3Sums `json:"sum_received"`
		BackSum      iperf3Sums `json:"sum_bidir_reverse"`
		BackSent     iperf3Sums `json:"sum_sent_bidir_reverse"`
		BackReceived iperf3Sums `json:"sum_received_bidir_reverse"`
	} `json:"end"`
}

type iperf3Sum struct {
	Seconds     float64  `json:"seconds"`
	Bitrate     float64  `json:"bits_per_second"`
	Retransmits *float64 `json:"retransmits"`
	JitterMS    float64  `json:"jitter_ms"`
	Packets     float64  `json:"packets"`
	Lost        float64  `json:"lost_packets"`
}

// iperf3Sums keeps every value of a key, since the first versions with --bidir repeat it for the way back.
type iperf3Sums []iperf3Sum

func (s *iperf3Sums) UnmarshalJSON(data []byte) error {
	var sum iperf3Sum
	err := json.Unmarshal(data, &sum)
	*s = append(*s, sum)
	return err
}

func readIperf3JSON(r *reading, text string) error {
	reports, err := documents[iperf3Report](text)
	if err != nil {
		return err
	}
	reports, err = joinIperf3Events(reports)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(reports, func(p *iperf3Report) bool { return p != nil }) {
		return truncated(`the lines of iperf3's --json-stream stop before the event "end"`)
	}
	unfinished := 0
	for _, report := range reports {
		if report == nil {
			unfinished++
		} else if err := report.addTo(r); err != nil {
			return err
		}
	}
	r.noteUnfinished(unfinished)
	return nil
}

// joinIperf3Events makes one report of each run's lines of --json-stream. An unfinished run is nil, as a broken one is.
func joinIperf3Events(documents []*iperf3Report) (reports []*iperf3Report, _ error) {
	var open *iperf3Report
	for i, document := range documents {
		var err error
		switch {
		case document == nil || document.Event == "":
			// With --json-stream-full-output, the whole report follows the events, and is no repeat.
			again := document != nil && i > 0 && documents[i-1] != nil && documents[i-1].Event == "end" &&
				len(reports) > 0 && reports[len(reports)-1] != nil &&
				document.Start.Cookie == reports[len(reports)-1].Start.Cookie
			if !again && (document != nil || open == nil) {
				reports = append(reports, document)
			}
		case document.Event == "error":
			failed := new(iperf3Report)
			err = json.Unmarshal(document.Data, &failed.Error)
			reports = append(reports, failed)
		case document.Event == "start":
			if open != nil {
				reports = append(reports, nil)
			}
			open = new(iperf3Report)
			err = json.Unmarshal(document.Data, &open.Start)
		case document.Event == "end":
			if open != nil {
				err = json.Unmarshal(document.Data, &open.End)
			}
			reports = append(reports, open)
			open = nil
		}
		if err != nil {
			return nil, unexpectedJSON(err)
		}
	}
	if open != nil {
		reports = append(reports, nil)
	}
	return reports, nil
}

func (p *iperf3Report) addTo(r *reading) error {
	if p.Error != "" {
		return fmt.Errorf("iperf3 failed: %s", quote(p.Error))
	}
	test, flows := p.Start.Test, p.flows(r)
	direction := forward
	switch {
	case len(flows) == 0:
		return truncated("iperf3's JSON has no totals under \"end\"")
	case len(flows) == 2:
		direction = bidirectional
		flows[0].operation, flows[1].operation = forward, reverse
	case len(flows) > 2 || test.Streams > 0 && len(p.End.Streams) > test.Streams:
		return errors.New("iperf3's totals do not match its streams, " +
			"as when another program has rewritten the JSON of --bidir; use the original")
	case test.Reverse != 0:
		direction = reverse
	}
	t := r.start("")
	r.ranWith(t, strings.TrimPrefix(p.Start.Version, "iperf "))
	t.settings["protocol"] = test.Protocol
	t.settings["direction"] = direction
	t.settings["streams"] = strconv.Itoa(test.Streams)
	t.settings["block_size"] = strconv.FormatFloat(test.BlockSize, 'f', -1, 64)
	t.settings["target_bitrate"] = string(test.Bitrate)
	t.details["server"] = p.Start.Server.Host
	t.details["duration"] = string(test.Duration)
	t.details["bytes"] = string(test.Bytes)
	t.details["title"] = p.Title
	if p.Start.Client != nil {
		t.details["client"] = p.Start.Client.Host
	}
	for i, flow := range flows {
		flow.blind = p.Start.Client != nil && (i == 1 || direction == reverse)
		if flow.blind {
			flow.received = 0
		}
		if err := flow.addTo(r, t); err != nil {
			return err
		}
	}
	return nil
}

func (p *iperf3Report) flows(r *reading) (flows []iperf3Flow) {
	sent, received := slices.Concat(p.End.Sent, p.End.BackSent), slices.Concat(p.End.Received, p.End.BackReceived)
	for i := range min(len(sent), len(received)) {
		flow := p.flow(received[i], received[i].Bitrate/8)
		flow.sent = sent[i].Bitrate / 8
		if flow.sent > 0 {
			flow.retransmits = sent[i].Retransmits
		}
		flows = append(flows, flow)
	}
	if len(flows) > 0 || p.Start.Test.Protocol != "UDP" {
		return flows
	}
	// Older versions give UDP one sum, with the sender's rate beside the receiver's counts.
	for _, sum := range slices.Concat(p.End.Sum, p.End.BackSum) {
		var arrived float64
		switch {
		case sum.Packets <= 0 || sum.Seconds <= 0:
		case sum.Bitrate > 0:
			arrived = sum.Bitrate / 8 * (1 - max(sum.Lost, 0)/sum.Packets)
		default: // a server is not told the sender's rate
			arrived = (sum.Packets - sum.Lost) * p.Start.Test.BlockSize / sum.Seconds
		}
		if sum.Lost > 0 {
			r.note(iperf3WorkedOutNote)
		}
		flow := p.flow(sum, arrived)
		flow.sent = sum.Bitrate / 8
		flows = append(flows, flow)
	}
	return flows
}

func (p *iperf3Report) flow(sum iperf3Sum, received float64) iperf3Flow {
	flow := iperf3Flow{
		received: received, udp: p.Start.Test.Protocol == "UDP",
		packets: sum.Packets, lost: sum.Lost, jitterMS: sum.JitterMS,
	}
	if size := p.Start.Test.BlockSize; size > 0 {
		flow.packetRate = received / size
	}
	return flow
}
