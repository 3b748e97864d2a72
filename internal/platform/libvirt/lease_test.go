package libvirt

import (
	"encoding/xml"
	"reflect"
	"strings"
	"testing"

	"tilemark/internal/platform/lease"
)

// Labels stay on the hosts after a crash, and a later release must still find them there.
func TestALabelKeepsItsStoredForm(t *testing.T) {
	const stored = `<tilemark:label xmlns:tilemark="urn:tilemark:run" run="r" until="1700000000">` +
		`<holder machine="m" pid="7"></holder><volume pool="p" name="v"></volume></tilemark:label>`
	want := label{
		XMLName: xml.Name{Space: namespace, Local: "label"}, Run: "r", Volumes: []volume{{"p", "v"}},
		Term: lease.Term{Until: 1700000000, Holder: lease.Holder{Machine: "m", PID: 7}},
	}
	if got := want.metadata().XML; got != stored {
		t.Errorf("it is written as %s", got)
	}
	// libvirt returns the element without its namespace.
	returned := strings.NewReplacer(` xmlns:tilemark="urn:tilemark:run"`, "", "tilemark:label", "label").Replace(stored)
	if got, err := parseLabel(returned); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("it is read as %+v, %v", got, err)
	}
}
