package toolout

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

var (
	// netperfBanner's groups are the test, the server, and the options.
	netperfBanner = regexp.MustCompile(
		`(?:MIGRATED )?((?:TCP|UDP|SCTP|OMNI) [\w/| -]+?) TEST(?: from .*?)? to (\S+)(.*)`)
	netperfMark = regexp.MustCompile(netperfBanner.String() +
		`|(?m:^THROUGHPUT_UNITS=|^(MEAN|P\d\d)_LATENCY=|^TRANSACTION_RATE=|^netperf: |^establish control: )|` +
		`Throughput Units(,|\n)|Latency Microseconds(,|\n)|` + netperfUnitRow.String())
	netperfFailure = regexp.MustCompile(
		`(?m)^(netperf: |establish[ _]control|recv_response|send_\w+: |shutdown_control: ).*$`)
	netperfBareRate   = regexp.MustCompile(`\A\s*\d+\.\d+ *\n\s*\z`)
	netperfValueRow   = regexp.MustCompile(`(?m)^ *-?\d.*\n`)
	netperfBurst      = regexp.MustCompile(`first burst (\d+)`)
	netperfConfidence = regexp.MustCompile(`Confidence intervals: Throughput *: *([\d.]+)%`)

	netperfNames = strings.NewReplacer("Connect/Request/Response", "CRR", "Connect/Close", "CC",
		"REQUEST/RESPONSE", "RR", "UNIDIRECTIONAL SEND", "STREAM", " ", "_")
	// netperfUnits gives each unit of bandwidth in bytes a second.
	netperfUnits = map[string]float64{
		"10^0bits/s": 1.0 / 8, "10^3bits/s": 1e3 / 8, "10^6bits/s": 1e6 / 8, "10^9bits/s": 1e9 / 8,
		"Bytes/s": 1, "KBytes/s": 1 << 10, "MBytes/s": 1 << 20, "GBytes/s": 1 << 30,
	}
	netperfLatencies = []struct {
		key string
		kind
	}{{"MEAN_LATENCY", meanLatency}, {"P50_LATENCY", p50}, {"P90_LATENCY", latency("p90")}, {"P99_LATENCY", p99}}
	netperfSettings = map[string]string{
		"send_size": "LOCAL_SEND_SIZE", "request_size": "REQUEST_SIZE", "response_size": "RESPONSE_SIZE",
	}
)

const netperfTransactions = "Trans/s"

// netperfResult holds one test's values under the keys of -k, whatever form they came in.
type netperfResult map[string]string

// netperfTest is what a banner says. Runs with -P 0 have none.
type netperfTest struct{ name, server, burst string }

func readNetperf(text string) (Output, error) {
	if line := netperfFailure.FindString(text); line != "" {
		return Output{}, fmt.Errorf("netperf failed: %s", quote(line))
	}
	var r reading
	var test netperfTest
	var faults []error
	for more := true; more; {
		body, next := text, netperfTest{}
		at := netperfBanner.FindStringSubmatchIndex(text)
		more = at != nil
		if more {
			next = netperfTest{
				name:   netperfNames.Replace(text[at[2]:at[3]]),
				server: text[at[4]:at[5]],
				burst:  capture(netperfBurst, text[at[6]:at[7]]),
			}
			body, text = text[:at[0]], text[at[1]:]
		}
		switch err := test.addTo(&r, body); {
		case errors.Is(err, errTruncated), errors.Is(err, errNoResult):
			faults = append(faults, err)
		case err != nil:
			return Output{}, err
		}
		test = next
	}
	if len(r.trials) == 0 && len(faults) > 0 {
		return Output{}, faults[0]
	}
	r.noteUnfinished(len(faults))
	return r.output()
}

func (test netperfTest) addTo(r *reading, body string) error {
	results, err := netperfResults(body)
	if err == nil && len(results) == 0 && test.name != "" {
		results, err = netperfColumns(body)
	}
	switch {
	case err != nil:
		return err
	case len(results) > 0 || test.name == "":
	case netperfBareRate.MatchString(body):
		return fmt.Errorf("%w: with -v 0, netperf prints a number without its unit; run it without -v 0", errNoResult)
	case netperfValueRow.MatchString(body):
		return fmt.Errorf("%w: netperf's %s test has none of the columns that are read, "+
			"such as THROUGHPUT with THROUGHPUT_UNITS, or MEAN_LATENCY", errNoResult, test.name)
	default:
		return truncated("netperf's %s test has no result", test.name)
	}
	if width := capture(netperfConfidence, body); width != "" {
		r.note("netperf did not reach the confidence that was asked for: "+
			"the interval of its throughput is %s%% wide.", width)
	}
	for _, result := range results {
		t := r.start("")
		for name, key := range netperfSettings {
			if result[key] != "-1" {
				t.settings[name] = result[key]
			}
		}
		t.details["server"], t.details["burst"] = test.server, test.burst
		t.details["protocol"], t.details["direction"] = result["PROTOCOL"], result["DIRECTION"]
		if err := result.addTo(r, t, test.name); err != nil {
			return err
		}
	}
	return nil
}

func (n netperfResult) addTo(r *reading, t *trial, test string) error {
	var fault error
	value := func(key string) float64 {
		text, given := n[key]
		v, ok := number(text)
		if given && !ok {
			fault = fmt.Errorf("netperf gives %s for %s, which is not a number", quote(text), key)
		}
		if v == -1 { // not measured
			return 0
		}
		return v
	}
	units, given := n["THROUGHPUT_UNITS"], value("THROUGHPUT")
	bytes := netperfUnits[units]
	oneWay := strings.Contains(test, "STREAM") || strings.Contains(test, "MAERTS") ||
		strings.Contains(test, "SENDFILE") || test == "OMNI_Send" || test == "OMNI_Receive"
	switch {
	case n["THROUGHPUT"] == "":
	case given == 0 && fault == nil:
		return errors.New("netperf measured a throughput of 0; its traffic may have been blocked")
	case units == netperfTransactions:
		t.add(throughput, test, given)
	case bytes > 0:
		t.add(bandwidth, test, given*bytes)
		if test == "UDP_STREAM" {
			t.add(bandwidthSent, test, value("LOCAL_SEND_THROUGHPUT")*bytes)
		}
	default:
		r.note("THROUGHPUT is left out, since its unit is unknown; have netperf print THROUGHPUT_UNITS too.")
	}
	if !oneWay && (units != netperfTransactions || given == 0) {
		t.add(throughput, test, value("TRANSACTION_RATE"))
	}
	for _, l := range netperfLatencies {
		ms := value(l.key) / 1000
		if oneWay && ms != 0 {
			l.kind = l.secondary()
			r.note("The latencies of %s are those of single calls to send or receive, and no round trips.", test)
		}
		t.add(l.kind, test, ms)
	}
	return fault
}
