package toolout_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"tilemark/internal/importer/toolout"
)

func TestSavedRedfishRepliesPassOnlyForAWholeServer(t *testing.T) {
	for resource, whole := range map[string]bool{
		"Chassis/1/EnvironmentMetrics":                                true,
		"Chassis/System.Embedded.1/EnvironmentMetrics":                true,
		"Chassis/HGX_Chassis_0/EnvironmentMetrics":                    false,
		"Chassis/Board/EnvironmentMetrics":                            false,
		"Chassis/Chassis.Embedded.1/EnvironmentMetrics":               false,
		"Chassis/1/PCIeDevices/3/EnvironmentMetrics":                  false,
		"Systems/System.Embedded.1/Processors/GPU/EnvironmentMetrics": false,
	} {
		resource = "/redfish/v1/" + resource
		out, err := toolout.ParseAs(
			toolout.Redfish,
			fmt.Appendf(nil, `{"@odata.id": %q, "PowerWatts": {"Reading": 825}}`, resource),
		)
		doubt, uncertain := errors.AsType[*toolout.CoverageError](err)
		if uncertain {
			out = doubt.Output
		}
		if uncertain == whole || len(out.Metrics) != 1 || out.Metrics[0].Value != 825 ||
			out.Settings["resource"] != resource {
			t.Errorf("%s gave %+v, %v", resource, out, err)
		}
	}
}

func TestSavedRedfishRepliesThatAreRefused(t *testing.T) {
	for reply, want := range map[string]string{
		`{"PowerControl": [{"PowerConsumedWatts": 150}, {"PowerConsumedWatts": 400}]}`:      "entries 0, 1 may each be",
		`{"PowerWatts": {"Reading": 586, "DataSourceUri": "/Sensors/TotalGPU_Power_0"}}`:    "whole server",
		`{"Id": "SystemPowerPeak", "ReadingType": "Power", "Reading": 900}`:                 "whole server",
		`{"Id": "total_power", "ReadingType": "Power", "Reading": 40, "ReadingUnits": "%"}`: "ReadingUnits",
		`{"Id": "Total_Interposer_Power", "ReadingType": "Power", "Reading": 800}`:          "whole server",
	} {
		if _, err := toolout.ParseAs(
			toolout.Redfish,
			[]byte(reply),
		); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", reply, err, want)
		}
	}
}
