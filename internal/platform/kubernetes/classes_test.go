package kubernetes

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tilemark/internal/node"
)

func TestADefaultClassThatRetainsVolumesIsRefused(t *testing.T) {
	for _, c := range []struct {
		policy     string
		datastores []string
		refused    bool
	}{{"Retain", nil, true}, {"Delete", nil, false}, {"Retain", []string{"kept"}, false}, {"", nil, false}} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.URL.Path != "/apis/storage.k8s.io/v1/storageclasses":
				fmt.Fprint(w, `{"gitVersion": "v1.34.0", "status": {"allowed": true}}`)
			case c.policy == "":
				w.WriteHeader(http.StatusForbidden)
			default:
				fmt.Fprintf(w, `{"items": [{"reclaimPolicy": %q, "metadata": {"name": "kept",
					"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}}]}`, c.policy)
			}
		}))
		defer server.Close()
		config := filepath.Join(t.TempDir(), "config")
		const form = "{clusters: [{name: c, cluster: {server: %q}}], contexts: [{name: c, context: {cluster: c}}]}"
		text := fmt.Sprintf(form, server.URL)
		if err := os.WriteFile(config, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		settings := Settings{Hosts: []string{config}, Context: "c", Datastores: c.datastores}
		said := fmt.Sprint(New(settings, nil, nil).Check(t.Context(), "", []node.Demand{{Spec: node.Spec{Role: "app"}}}))
		if !strings.Contains(said, "v1.34.0") || strings.Contains(said, "kept, retains volumes") != c.refused {
			t.Errorf("%+v gave %s", c, said)
		}
	}
}
