package power

import (
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"tilemark/internal/record"
)

func serveMetrics(t *testing.T, text func() string) string {
	mux := http.NewServeMux()
	mux.HandleFunc("/metrics", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text()) })
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

func TestPrometheusGauges(t *testing.T) {
	meter := "kind: prometheus, url: " + serveMetrics(t, func() string {
		return "# TYPE pdu_watts gauge\npdu_watts{outlet=\"1\"} 120\npdu_watts{outlet=\"2\"} 130.5\nhost_power_microwatts 9e7\nfeed 1.5\n" +
			"# TYPE wait summary\nwait_sum 1\nwait_count 1"
	})
	open(t, meter+", metric: pdu_watts, labels: {outlet: 2}").reads(130.5)
	open(t, meter+", metric: pdu_watts, sum: true").reads(250.5)
	open(t, meter+", metric: host_power_microwatts").reads(90)
	open(t, meter+", metric: feed, unit: kilowatts").reads(1500)
	refused(t, meter+", metric: pdu_watts", `choose with "labels"`)
	refused(t, meter+", metric: pdu_watts, labels: {outlet: 3}", "no series")
	refused(t, meter+", metric: pdu_wats", `did you mean "pdu_watts"`)
	refused(t, meter+", metric: wait", "neither")
	refused(t, meter+"/other, metric: feed", "404")
}

func TestAPrometheusCounterThatStartsAgain(t *testing.T) {
	var joules atomic.Int64
	b := open(
		t,
		"kind: prometheus, metric: energy, unit: joules, url: "+serveMetrics(
			t,
			func() string { return fmt.Sprintln("# TYPE energy counter\nenergy", joules.Load()) },
		),
	)
	var readings []record.Reading
	for at := range 41 {
		if joules.Add(100); at == 20 {
			joules.Store(7)
		}
		r, err := b.ask()
		if r.At, r.Meter = float64(at), "prometheus-1"; err != nil {
			r.Failure = err.Error()
		}
		readings = append(readings, r)
	}
	meters := []record.Meter{b.meters[0].Meter}
	wantWatts(t, Judge(meters, readings, 0, 40*time.Second, nil).Meters[0], 100)
	wantAbsent(t, Judge(meters, readings, 15*time.Second, 10*time.Second, nil).Meters[0], "started again")
}

// counted judges 21 readings of a page, which count as a second apart.
func counted(t *testing.T, keys string, page func(seconds float64) string) record.Draw {
	t.Helper()
	var now atomic.Int64
	url := serveMetrics(t, func() string { return page(float64(now.Load())) })
	b := open(t, "kind: prometheus, url: "+url+", "+keys)
	var readings []record.Reading
	for at := range 21 {
		now.Store(int64(at))
		b.meters[0].instrument.(*poller).source.(*exporter).lastAt = time.Now().Add(-time.Second)
		if at == 0 {
			b.meters[0].instrument.(*poller).source.(counter).forget()
		}
		r, err := b.ask()
		r.At, r.Meter = float64(at), "prometheus-1"
		if err != nil {
			r.Failure = err.Error()
		}
		readings = append(readings, r)
	}
	return Judge([]record.Meter{b.meters[0].Meter}, readings, 0, 20*time.Second, nil).Meters[0]
}

func TestPrometheusUnitsOfEnergy(t *testing.T) {
	for name, joules := range map[string]float64{
		"e_watt_hours_total": 3600, "e_watthours": 3600, "e_wh": 3600, "e_kWh_total": 3.6e6,
		"e_kilowatthours_total": 3.6e6, "e_kilo_watt_hours": 3.6e6, "e_kilowatt_hours_total": 3.6e6,
		"e_joules_total": 1, "e_joule": 1, "e_watt_seconds_total": 1, "e_milli_joules": 1e-3, "e_uj": 1e-6,
	} {
		t.Run(name, func(t *testing.T) {
			wantWatts(t, counted(t, "metric: "+name, func(seconds float64) string {
				return fmt.Sprintf("# TYPE %s counter\n%[1]s %v", name, (1e6+300*seconds)/joules)
			}), 300)
		})
	}
}

func TestPrometheusUnitsOfPower(t *testing.T) {
	const page = "a_kilo_watts 0.3\nb_kW 0.3\nc_milli_watts 300000\nd_watt 300\n" +
		"# TYPE e_watts_total gauge\ne_watts_total 300\nrPDU2Power 30\n"
	meter := "kind: prometheus, url: " + serveMetrics(t, func() string { return page }) + ", metric: "
	for _, keys := range []string{
		"a_kilo_watts", "b_kW", "c_milli_watts", "d_watt", "e_watts_total", "rPDU2Power, unit: kilowatts, scale: 0.01",
	} {
		open(t, meter+keys).reads(300)
	}
}

func TestPrometheusGuessesNoUnit(t *testing.T) {
	for name, kind := range map[string]string{
		"power": "gauge", "energy_total": "counter", "power_mw": "gauge", "energy_mwh": "counter",
		"power_deciwatts": "gauge", "power_deci_watts": "gauge", "power_tenths_of_watts": "gauge",
		"energy_mega_joules": "counter", "energy_milli_watt_hours": "counter", "power_volt_amperes": "gauge",
		"used_watts": "counter", "used_watts_total": "untyped", "flow": "gauge",
	} {
		url := serveMetrics(t, func() string { return fmt.Sprintf("# TYPE %s %s\n%[1]s 300", name, kind) })
		refused(t, "kind: prometheus, url: "+url+", metric: "+name, `set "unit"`)
	}
}

func TestAPartsSeriesDoesNotPassForTheServer(t *testing.T) {
	const page = `node_rapl_package_joules_total 5
scaph_host_power_microwatts 9e7
nvidia_smi_power_draw_watts 90
ipmi_power_watts{name="CPU Power"} 90
ipmi_power_watts{name="PS1 Input"} 150
ipmi_power_watts{name="Pwr Consumption",instance="gpu-1"} 300
input_watts{psu="1"} 140
input_watts{psu="2"} 160`
	meter := "kind: prometheus, url: " + serveMetrics(t, func() string { return page }) + ", metric: "
	for _, keys := range []string{
		"node_rapl_package_joules_total", "scaph_host_power_microwatts", "nvidia_smi_power_draw_watts",
		"ipmi_power_watts, labels: {name: CPU Power}", "ipmi_power_watts, labels: {name: PS1 Input}",
		"ipmi_power_watts, sum: true", "input_watts, labels: {psu: 1}",
	} {
		refused(t, meter+keys, `set "covers"`)
	}
	open(t, meter+"scaph_host_power_microwatts, covers: cpu").reads(90)
	open(t, meter+"ipmi_power_watts, labels: {name: PS1 Input}, covers: server").reads(150)
	open(t, meter+"ipmi_power_watts, labels: {name: Pwr Consumption}").reads(300)
	open(t, meter+"input_watts, sum: true").reads(300)
}

func TestASumNeedsAllOfItsSeries(t *testing.T) {
	gauges := func(float64) string { return "w{o=\"1\"} 300\nw{o=\"2\"} 0" }
	wantAbsent(t, counted(t, "metric: w, sum: true", gauges), `w{o="2"} is 0`)
	wantWatts(t, counted(t, "metric: w, sum: true, allow_zero: true", gauges), 300)

	counters := func(seconds float64) string { return fmt.Sprintf("joules{o=\"1\"} %v\njoules{o=\"2\"} 7", 300*seconds) }
	wantAbsent(t, counted(t, "metric: joules, sum: true", counters), `"allow_zero: true"`)
	wantWatts(t, counted(t, "metric: joules, sum: true, allow_zero: true", counters), 300)

	// The second series is there when the meter is opened, and gone before the step starts.
	var opened atomic.Bool
	wantAbsent(t, counted(t, "metric: w, sum: true", func(float64) string {
		if opened.Swap(true) {
			return `w{o="1"} 150`
		}
		return "w{o=\"1\"} 150\nw{o=\"2\"} 150"
	}), "lost some of its 2 series")
}

func TestACoarseCounterGivesNoFigure(t *testing.T) {
	rounded := func(decimals int) func(float64) string {
		return func(seconds float64) string {
			return fmt.Sprintf(
				"wh %.*f",
				decimals,
				math.Floor(4000*seconds/3600*math.Pow10(decimals))/math.Pow10(decimals),
			)
		}
	}
	wantAbsent(t, counted(t, "metric: wh", rounded(0)), "steps of 3600 J")
	wantWatts(t, counted(t, "metric: wh", rounded(2)), 4000)
}

func TestAPasswordIsNotSentInTheClearUnasked(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, _, sent := r.BasicAuth(); sent && r.URL.Path != "/asked" {
			t.Error("the password was sent unencrypted")
		}
		fmt.Fprint(w, "w 300")
	}))
	defer server.Close()
	const meter = `kind: prometheus, metric: w, user: u, password: "${PASSWORD}", url: `
	refused(t, meter+strings.TrimPrefix(server.URL, "http://"), `start "url" with http://`)
	open(t, meter+server.URL+"/asked").reads(300)
}
