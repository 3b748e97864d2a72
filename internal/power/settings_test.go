package power

import (
	"strings"
	"testing"
	"time"

	"tilemark/internal/record"
)

func TestDecode(t *testing.T) {
	if s, err := decode(""); err != nil || s.Meters != nil || s.Idle != nil {
		t.Errorf("no section gave %+v, %v", s, err)
	}
	s, err := decode(`power: {idle: 0s, meters: [{kind: RAPL}, {kind: redfish, url: bmc.example, host: a, every: 250ms}, {kind: command, command: pdu, covers: Storage}]}`)
	if err != nil || *s.Idle != time.Duration(0) {
		t.Fatalf("%+v, %v", s, err)
	}
	for i, want := range []record.Meter{
		{Name: "rapl-1", Kind: "rapl", Covers: record.CoversCPU, Every: 1},
		{Name: "redfish-2", Kind: "redfish", Covers: record.CoversServer, Host: "a", Every: 0.25},
		{Name: "command-3", Kind: "command", Covers: record.CoversStorage, Every: 1},
	} {
		if s.Meters[i].Meter != want {
			t.Errorf("got %+v, want %+v", s.Meters[i].Meter, want)
		}
	}
}

func TestEachSlipHasOneFault(t *testing.T) {
	for meter, want := range map[string]string{
		`{}`:                                   "needs a kind",
		`{url: a}`:                             "such as {kind: redfish}",
		`{kind: redfsh}`:                       `did you mean "redfish"`,
		`{kind: rapl, covers: server}`:         "covers cpu",
		`{kind: rapl, root: sys}`:              "absolute",
		`{kind: rapl, url: a}`:                 `unknown key "url"`,
		`{kind: rapl, every: 1ms}`:             "10ms",
		`{kind: redfish}`:                      `needs the key "url"`,
		`{kind: redfish, url: "ftp://a"}`:      "must be like https://",
		`{kind: redfish, url: "u:hunter@a"}`:   `as "password"`,
		`{kind: redfish, url: a, password: b}`: `needs the key "user"`,
		`{kind: redfish, url: a, insecure: true, ca_file: b}`: "remove one",
		`{kind: ipmi, user: a}`:                               `needs "url"`,
		`{kind: ipmi, url: "https://a"}`:                      "ipmi://",
		`{kind: prometheus, url: a}`:                          `needs the key "metric"`,
		`{kind: command, command: "pdu 3"}`:                   "list of words",
		`{kind: command, command: [pdu, "${PASSWORD}"]}`:      "list of processes",
		`{kind: vsphere, covers: cpu}`:                        "whole hosts",
		`{kind: ipmi, covers: cpu}`:                           "whole machine",
		`{kind: redfish, url: a, covers: cpu}`:                `"sensor"`,
		`{kind: prometheus, url: a, metric: w, scale: 0}`:     "above 0",
		`{kind: ptdaemon}`:                                    `needs the key "file"`,
	} {
		_, err := decode("power: {meters: [" + meter + "]}")
		if err == nil || strings.Count(err.Error(), "s.yaml:2:") != 1 || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s gave %v, want %q", meter, err, want)
		}
	}
}
