package kubernetes

import (
	"fmt"
	"strings"
	"testing"

	"tilemark/internal/study"
)

func TestFaultsInTheSettingsNameTheirKey(t *testing.T) {
	for keys, want := range map[string]string{
		"tolerations: [a, a=b, 'a=b:NoExecute', 'example.com/a:NoSchedule'], data_volume: emptydir": "<nil>",
		"tolerations: ['a=b:NoShedule']":           `did you mean "NoSchedule"`,
		"tolerations: [':NoSchedule']":             `platform.tolerations[0] cannot have ""`,
		"tolerations: ['a=b c']":                   `cannot have "b c"`,
		"data_volume: emptyDir, datastores: [ssd]": "platform.datastores names a storage class",
		"run_as: 0": "platform.run_as",
	} {
		text := "workload: {kind: none}\nplatform: {kind: kubernetes, " + keys + "}"
		doc, err := study.Read(study.Source{Name: "s.yaml", Text: []byte(text)}, study.Options{})
		if err != nil {
			t.Fatal(err)
		}
		Kind().Open(doc.Study.Platform.Settings, nil)
		if got := fmt.Sprint(doc.Err()); !strings.Contains(got, want) {
			t.Errorf("%s gave %s", keys, got)
		}
	}
}
