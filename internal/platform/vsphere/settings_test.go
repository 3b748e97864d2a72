package vsphere

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/vmware/govmomi/vim25/types"

	"tilemark/internal/study"
)

// decoded contacts nothing.
func decoded(t *testing.T, keys string, environment ...string) (Settings, *study.Document) {
	t.Helper()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "GOVC_") {
			t.Setenv(name, "")
		}
	}
	for _, variable := range environment {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv("GOVC_"+name, value)
	}
	doc, err := study.Read(study.Source{Name: "s.yaml", Text: []byte("workload: {kind: none}\nplatform: {kind: vsphere, " + keys + "}")}, study.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return decode(doc.Study.Platform.Settings, nil), doc
}

func TestTheStudyComesBeforeTheEnvironment(t *testing.T) {
	environment := []string{"URL=u:hunter1@env.invalid", "PASSWORD=hunter2", "INSECURE=1", "CLUSTER=c", "DATASTORE=d"}
	for keys, want := range map[string]string{
		"": "https://env.invalid/sdk u:hunter2 true c [d]",
		"hosts: 'https://v:hunter3@vc.invalid', ca_file: a": "https://vc.invalid/sdk v:hunter3 false c [d]",
		"hosts: 'https://v@vc.invalid', insecure: false":    "https://vc.invalid/sdk v:hunter2 false c [d]",
		"password: hunter4, cluster: e, datastores: [f, g]": "https://env.invalid/sdk u:hunter4 true e [f g]",
	} {
		s, doc := decoded(t, keys, environment...)
		u, user := s.endpoint()
		if got := fmt.Sprintf("%v %v %v %s %v", u, user, *s.Insecure, s.Cluster, s.Datastores); got != want || doc.Err() != nil {
			t.Errorf("%q gave %s, %v", keys, got, doc.Err())
		}
		if resolved := string(doc.Resolved()); strings.Contains(resolved, "hunter") {
			t.Errorf("a password is in:\n%s", resolved)
		}
	}
}

func TestEachSlipHasOneFault(t *testing.T) {
	const login = "hosts: vc.invalid, user: u, password: hunter2, "
	if _, doc := decoded(t, login+"cpu_reservation: 50%, cpu_shares: 2000, cpu_affinity: [0, 1], advanced: {a.b: true}, roles: {web: {passthrough: 15b3:101e}}"); doc.Err() != nil {
		t.Error(doc.Err())
	}
	for keys, want := range map[string]string{
		"":                              "or in GOVC_URL",
		"hosts: [a.invalid, b.invalid]": "one vCenter",
		"hosts: vc.invalid":             "needs a login",
		"hosts: 'u:hunter2@vc.invalid'": "must start with https://",
		"hosts: 'https://u:12/hunter2@vc.invalid'":       "percent-encoded",
		"hosts: 'ftp://u:hunter2@vc.invalid'":            "must be like https://",
		login + "insecure: true, ca_file: a":             "remove one",
		login + "datastores: [a, a]":                     "listed twice",
		login + "clone: instant":                         "cannot be",
		login + "concurrency: 0":                         "platform.concurrency",
		login + "memory_reservation: 101%":               "100%",
		login + "roles: {web: {cpu_shares: lots}}":       "platform.roles.web.cpu_shares must be low",
		login + "sriov: eth0":                            "PCI address",
		login + "passthrough: ['0000:3b:00.1']":          "vendor's id",
		login + "advanced: {guestinfo.tilemark.seed: a}": "tilemark's own",
	} {
		_, doc := decoded(t, keys)
		if err := doc.Err(); err == nil || strings.Count(err.Error(), "s.yaml:2:") != 1 || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s gave %v, want %q", keys, err, want)
		}
	}
}

func TestLoadGoesToTheLastCardOrToOnePassedThrough(t *testing.T) {
	card := func(key int32, addresses ...string) types.GuestNicInfo {
		return types.GuestNicInfo{DeviceConfigId: key, IpAddress: addresses}
	}
	for want, cards := range map[string][]types.GuestNicInfo{
		"":          {card(4000, "192.0.2.1"), card(4001, "fe80::1", "169.254.0.1")},
		"192.0.2.2": {card(4001, "192.0.2.2"), card(4000, "192.0.2.1"), card(-1)},
		"192.0.2.3": {card(4000, "192.0.2.1"), card(-1, "192.0.2.3")},
	} {
		if got := addressOf(cards); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
