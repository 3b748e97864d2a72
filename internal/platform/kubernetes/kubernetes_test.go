package kubernetes

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

func TestExits(t *testing.T) {
	for status, want := range map[string]string{
		`{"phase": "Running", "containerStatuses": [{"name": "node", "state": {"running": {}}}]}`:                    "",
		`{"phase": "Running", "containerStatuses": [{"name": "sidecar", "state": {"terminated": {"exitCode": 1}}}]}`: "",
		`{"phase": "Failed", "containerStatuses": [{"name": "node", "state": {"terminated": {"exitCode": 2}}}]}`:     "exited with status 2",
		`{"phase": "Failed", "reason": "Evicted", "message": "The node was low on resource: memory."}`:               "was ended by the cluster (Evicted: The node was low on resource: memory)",
		// A StatefulSet's container is restarted, and its node is dead all the same.
		`{"containerStatuses": [{"name": "node", "state": {"running": {}}, "lastState": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}}]}`: "was killed by SIGKILL (OOMKilled: out of memory)",
	} {
		var found corev1.Pod
		if err := json.Unmarshal([]byte(status), &found.Status); err != nil || exitOf(found) != want {
			t.Errorf("%s gave %q, %v", status, exitOf(found), err)
		}
	}
}

func TestRequestsAndLimits(t *testing.T) {
	for spec, want := range map[node.Spec]string{
		{}:                                  `{"requests":{"cpu":"100m"}}`,
		{CPUs: 0.25, Memory: 10 * node.GiB}: `{"limits":{"cpu":"250m","memory":"10Gi"},"requests":{"cpu":"25m","memory":"1Gi"}}`,
		{CPUs: 2, Memory: node.GiB, Reserve: true}: `{"limits":{"cpu":"2","memory":"1Gi"},"requests":{"cpu":"2","memory":"1Gi"}}`,
	} {
		if got, _ := json.Marshal(Defaults().resourcesOf(spec)); string(got) != want {
			t.Errorf("%+v gave %s", spec, got)
		}
	}
}

func TestLeasesGoByTheServersClock(t *testing.T) {
	for _, ahead := range []time.Duration{-time.Hour, time.Hour} {
		now := time.Now().Add(ahead).UTC()
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Date", now.Format(http.TimeFormat))
			const item = `{"metadata": {"name": "tilemark-%s", "labels": {"io.tilemark.run": %[1]q}, "annotations": {"io.tilemark.renewed": %q}}}`
			fmt.Fprintf(w, `{"items": [%s, %s]}`, fmt.Sprintf(item, "live", now.Add(-platform.LeaseTerm/2).Format(time.RFC3339)),
				fmt.Sprintf(item, "dead", now.Add(-2*platform.LeaseTerm).Format(time.RFC3339)))
		}))
		defer server.Close()
		config := filepath.Join(t.TempDir(), "config")
		text := fmt.Sprintf("{apiVersion: v1, kind: Config, clusters: [{name: c, cluster: {server: %q}}], contexts: [{name: chosen, context: {cluster: c}}]}", server.URL)
		if err := os.WriteFile(config, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		found, err := New(Settings{Hosts: []string{config}, Context: "chosen"}, nil, nil).List(t.Context())
		if err != nil || len(found) != 2 || found[0].Live || !found[1].Live { // they are sorted by name
			t.Errorf("with the server %v ahead: %+v, %v", ahead, found, err)
		}
	}
}
