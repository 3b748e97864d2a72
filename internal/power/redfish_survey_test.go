package power

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// hosting links a chassis to some computers.
func (r resources) hosting(id string, systems ...string) resources {
	var all []link
	for _, system := range systems {
		all = append(all, link{"/redfish/v1/Systems/" + system})
	}
	return r.and(id, strings.Replace(r[id], `"Links": {`, `"Links": {"ComputerSystems": `+show(all)+", ", 1))
}

// sensing gives a chassis sensors of power, as pairs of an Id and further fields.
func (r resources) sensing(id string, pairs ...string) resources {
	var paths []string
	for i := 0; i < len(pairs); i += 2 {
		paths = append(paths, id+"/Sensors/"+pairs[i])
		r[id+"/Sensors/"+pairs[i]] = fmt.Sprintf(`{"Id": %q, "ReadingType": "Power", %s}`, pairs[i], pairs[i+1])
	}
	return r.and(id+"/Sensors", `{"Members": `+links(paths...)+"}")
}

// withOneSystem lists one computer, which is in the chassis.
func (r resources) withOneSystem(chassis ...string) resources {
	return r.and("/redfish/v1/Systems", `{"Members": [{"@odata.id": "/redfish/v1/Systems/s"}]}`).
		and("/redfish/v1/Systems/s", `{"Links": {"Chassis": `+links(chassis...)+"}}")
}

// surveyCase expects 400 W from a source, or else the words of an error or of a warning.
type surveyCase struct {
	resources                    resources
	keys, source, fault, warning string
}

func checkSurveys(t *testing.T, cases map[string]surveyCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			meter := newBMC(t, c.resources).meter() + c.keys
			if c.fault != "" {
				refused(t, meter, c.fault)
				return
			}
			b := open(t, meter)
			if c.warning != "" {
				if r, err := b.ask(); err == nil || !strings.Contains(b.warnings, c.warning) {
					t.Errorf("got %s and the warnings %q; want no reading, and %q", show(r), b.warnings, c.warning)
				}
				return
			}
			b.reads(400)
			if got := b.Source("redfish-1"); got != "/redfish/v1/Chassis/"+c.source || b.warnings != "" {
				t.Errorf("it read %q with the warnings %q, want %q", got, b.warnings, c.source)
			}
		})
	}
}

func TestRedfishTakesNothingElseForTheServer(t *testing.T) {
	const regulator = `"PhysicalContext": "VoltageRegulator", "Reading": `
	gpuServer := func(watts, boardType string) resources {
		return resources{}.with("box", "Other", watts).hosting("box", "box").
			sensing("box", "PWR_CPU0", regulator+"90", "PWR_SYSTEM", regulator+"400").
			with("board", boardType, "150").hosting("board", "baseboard")
	}
	nodes := server("").and("1/Power", `{"PowerControl": [{"Name": "Node 1", "PowerConsumedWatts": 150},
		{"MemberId": "n2", "Name": "Node 2", "PowerConsumedWatts": 400}]}`)
	checkSurveys(t, map[string]surveyCase{
		"a GPU board": {
			resources: gpuServer("", "Zone"),
			fault:     `name it with "sensor": PWR_SYSTEM, PWR_CPU0`,
		},
		"a GPU board, and null": {
			resources: gpuServer("null", "Zone"),
			warning:   `name it with "sensor": PWR_SYSTEM`,
		},
		"a GPU board, and a sensor": {
			resources: gpuServer("null", "Zone"),
			keys:      ", sensor: PWR_SYSTEM",
			source:    "box/Sensors/PWR_SYSTEM",
		},
		"a GPU board, and the whole": {resources: gpuServer("400", "Zone"), source: "box/Power#/PowerControl/0"},
		"a board of no known type":   {resources: gpuServer("", "Other"), fault: `name one with "chassis"`},
		"a zone beside a server":     {resources: server("").with("tray", "Zone", "150"), fault: `"chassis"`},
		"drives beside a server":     {resources: server("").with("bay", "Enclosure", "150"), fault: `"chassis"`},
		"a board typed as a server":  {resources: server("").with("board", "RackMount", "150"), fault: `"chassis"`},
		"a GPU board's own BMC": {
			resources: resources{}.with("HGX_Chassis_0", "RackMount", "150"),
			fault:     `"chassis"`,
		},
		"an enclosure alone": {
			resources: resources{}.with("box", "Enclosure", "3000").hosting("box", "s"),
			fault:     "box (Enclosure)",
		},
		"a shelf among parts": {
			resources: resources{}.with(
				"GPU_0",
				"Module",
				"90",
			).with(
				"box",
				"Shelf",
				"900",
			).with(
				"GPU_1",
				"Module",
				"90",
			),
			fault: `"chassis": box (Shelf), GPU_`,
		},
		"an enclosure of storage": {
			resources: resources{}.with(
				"box",
				"Enclosure",
				"400",
			),
			keys:   ", covers: storage",
			source: "box/Power#/PowerControl/0",
		},
		"a box of several computers": {resources: server("1600").hosting("1", "a", "b"), fault: `"chassis"`},
		"a box with a sled": {
			resources: resources{}.with("box", "RackMount", "1600", "1").with("1", "Sled", "400"),
			fault:     `"chassis"`,
		},
		"an entry for each node": {
			resources: nodes,
			fault:     `0 (Node 1), n2 (Node 2) may each be the whole server; name one with "sensor"`,
		},
		"an entry by its id":   {resources: nodes, keys: ", sensor: n2", source: "1/Power#/PowerControl/1"},
		"an entry by its name": {resources: nodes, keys: ", sensor: node 2", source: "1/Power#/PowerControl/1"},
		"no such sensor":       {resources: nodes, keys: ", sensor: n3", fault: `no "sensor" "n3"`},
		"the total of a part": {
			resources: server("").sensing("1", "Total_Midplane_Power", `"Reading": 90`),
			fault:     `"sensor"`,
		},
		"a limit": {
			resources: server(
				"",
			).sensing(
				"1",
				"PowerLimit",
				`"PhysicalContext": "Chassis", "Reading": 900`,
			),
			fault: `"sensor"`,
		},
		"metrics of a part": {
			resources: server(
				"400",
			).and(
				"1/EnvironmentMetrics",
				`{"PowerWatts": {"Reading": 90, "DataSourceUri": "/x/TotalGPU_Power"}}`,
			),
			source: "1/Power#/PowerControl/0",
		},
		"kilowatts": {
			resources: server(
				"0",
			).sensing(
				"1",
				"total_power",
				`"Reading": 0.4, "ReadingUnits": "kW"`,
			),
			source: "1/Sensors/total_power",
		},
		"volt-amperes": {
			resources: server("").sensing("1", "total_power", `"Reading": 440, "ReadingUnits": "V.A"`),
			keys:      ", sensor: total_power", warning: `ReadingUnits is "V.A"`,
		},
	})
}

func TestASideResourceDoesNotHideTheServer(t *testing.T) {
	const power = "1/Power#/PowerControl/0"
	for _, failure := range []string{"400", "403", "500", "501", "503", "<html>busy</html>"} {
		sensors := server(
			"",
		).and(
			"1/Power",
			failure,
		).sensing(
			"1",
			"PSU1",
			`"Reading": 90`,
			"total_power",
			`"Reading": 400`,
		)
		checkSurveys(t, map[string]surveyCase{
			"metrics " + failure: {
				resources: server("400").and("1/EnvironmentMetrics", failure),
				source:    power,
			},
			"a sensor " + failure: {
				resources: sensors.and("1/Sensors/PSU1", failure),
				source:    "1/Sensors/total_power",
			},
			"a named chassis " + failure: {
				resources: server("400").and("bay", failure),
				keys:      ", chassis: 1",
				source:    power,
			},
			"a bay " + failure: {
				resources: server("400").and("bay", failure).withOneSystem("1"),
				source:    power,
			},
		})
	}
	checkSurveys(t, map[string]surveyCase{
		"it may be a server": {resources: server("1600").and("sled", "500"), warning: `name one with "chassis"`},
		"it has the computer": {
			resources: server("1600").and("sled", "500").withOneSystem("1", "sled"),
			warning:   `"chassis"`,
		},
		"the server's own fails": {
			resources: server("").and("1/Power", "500").with("tray", "Zone", "150"),
			warning:   "1/Power gave 500",
		},
	})
}

func TestASideResourceThatHangsIsPassedOver(t *testing.T) {
	b, err := tryOpen(t, time.Second, nil, newBMC(t, server("400").and("1/EnvironmentMetrics", "hangs")).meter())
	if err != nil {
		t.Fatal(err)
	}
	p := b.meters[0].instrument.(*poller)
	for range 3 {
		ctx, cancel := withTimeout(t.Context(), time.Second)
		r, err := p.ask(ctx, time.Now())
		cancel()
		if err == nil && *r.Watts == 400 {
			return
		}
	}
	t.Error("the server's Power was never read")
}

func TestAMeterThatComesBackIsFound(t *testing.T) {
	for _, before := range []string{"503", `{"PowerControl": [{"PowerConsumedWatts": null}]}`} {
		bmc := newBMC(t, server("").and("1/Power", before))
		b := open(t, bmc.meter())
		bmc.mu.Lock()
		bmc.resources = server("400")
		bmc.mu.Unlock()
		b.reads(400)
	}
}

func TestAReplyHasALimit(t *testing.T) {
	checkSurveys(t, map[string]surveyCase{
		"size": {resources: server("").and("1/Power", strings.Repeat(" ", 4<<20)+"{}"), warning: "limit of 4 MiB"},
		"members": {
			resources: server("").and("1/Sensors", `{"Members": [`+strings.Repeat("{},", 5000)+"{}]}"),
			warning:   "over 5000 members",
		},
	})
}

func TestOneReadingIsNotCountedTwice(t *testing.T) {
	bmc := newBMC(t, resources{}.with("1", "Blade", "400").with("2", "Blade", "500"))
	for second, twice := range map[string]bool{
		"host: b, chassis: 1": true, "host: a, chassis: 1, covers: storage": true,
		"host: b, chassis: 2": false, "host: a, chassis: 1": false,
	} {
		settings, err := decode(
			fmt.Sprintf("power: {meters: [{%s, host: a, chassis: 1}, {%[1]s, %s}]}", bmc.meter(), second),
		)
		if err != nil {
			t.Fatal(err)
		}
		bank, _, err := Open(t.Context(), settings.Meters, nil)
		if err == nil {
			bank.Close()
		}
		if twice != (err != nil) || twice && !strings.Contains(err.Error(), "counted twice") {
			t.Errorf("%s gave %v", second, err)
		}
	}
}
