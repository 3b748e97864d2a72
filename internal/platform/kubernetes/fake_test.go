package kubernetes

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/payload"
)

// fakeAPI is an API server whose answers a test sets. It refuses to read what it has no answer for.
type fakeAPI struct {
	t        *testing.T
	settings Settings

	mu sync.Mutex
	// answers holds YAML by a pattern for the end of a path, such as "pods/*", or by "events of UID".
	answers map[string]string
	// refusal is the message with which new pods are forbidden, if it is not empty.
	refusal string
	// posted holds the last object that was sent to each collection.
	posted map[string][]byte
	// asked counts the reads by their pattern.
	asked map[string]int
}

// errStarted ends a Create whose pod runs, in place of the sending of its agent.
var errStarted = errors.New("the pod started")

func newFakeAPI(t *testing.T) *fakeAPI {
	f := &fakeAPI{t: t, settings: Defaults(), posted: map[string][]byte{}, asked: map[string]int{}}
	f.answers = map[string]string{"version": "{gitVersion: v1.34.0}", "apis": "{groups: []}"}
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	config := filepath.Join(t.TempDir(), "config")
	const form = "{clusters: [{name: c, cluster: {server: %q}}], contexts: [{name: c, context: {cluster: c}}]}"
	if err := os.WriteFile(config, fmt.Appendf(nil, form, server.URL), 0o600); err != nil {
		t.Fatal(err)
	}
	f.settings.Hosts, f.settings.Context, f.settings.Namespace, f.settings.Image = []string{config}, "c", "bench", "any"
	return f
}

func (f *fakeAPI) answer(pattern, text string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.answers[pattern] = text
}

func (f *fakeAPI) list(pattern string, items ...string) {
	f.answer(pattern, "{items: ["+strings.Join(items, ", ")+"]}")
}

func (f *fakeAPI) timesAsked(pattern string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.asked[pattern]
}

func (f *fakeAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	last := path.Base(r.URL.Path)
	member := path.Base(path.Dir(r.URL.Path)) + "/*"
	if uid, ok := strings.CutPrefix(r.URL.Query().Get("fieldSelector"), "involvedObject.uid="); ok {
		last = "events of " + uid
	}
	switch {
	case last == "selfsubjectaccessreviews":
		fmt.Fprint(w, `{"status": {"allowed": true}}`)
	case r.Method == http.MethodPost && last == "pods" && f.refusal != "":
		refuse(w, http.StatusForbidden, metav1.StatusReasonForbidden, f.refusal)
	case r.Method == http.MethodDelete:
		f.answers[member], f.answers["persistentvolumeclaims/*"] = "", ""
		fmt.Fprint(w, "{}")
	case r.Method != http.MethodGet:
		f.posted[last], _ = io.ReadAll(r.Body)
		_, _ = w.Write(f.posted[last])
	default:
		f.read(w, last, member)
	}
}

// read gives the first answer that is set. An empty one stands for an object that does not exist.
func (f *fakeAPI) read(w http.ResponseWriter, patterns ...string) {
	for _, pattern := range patterns {
		text, set := f.answers[pattern]
		if !set {
			continue
		}
		f.asked[pattern]++
		if text == "" {
			refuse(w, http.StatusNotFound, metav1.StatusReasonNotFound, "not found")
			return
		}
		reply, err := yaml.ToJSON([]byte("---\n" + text))
		if err != nil {
			f.t.Errorf("%s: %v", text, err)
		}
		_, _ = w.Write(reply)
		return
	}
	refuse(w, http.StatusForbidden, metav1.StatusReasonForbidden, "this user may not")
}

func refuse(w http.ResponseWriter, code int, reason metav1.StatusReason, message string) {
	w.WriteHeader(code)
	fmt.Fprintf(w, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": %d, "reason": %q, "message": %q}`,
		code, reason, message)
}

func (f *fakeAPI) open() platform.Platform {
	return New(f.settings, func() (payload.Payload, error) { return payload.Payload{}, errStarted }, nil)
}

// blockers returns the topics of what Check has against some nodes, and its words.
func (f *fakeAPI) blockers(demands []node.Demand) (topics []platform.Topic, said string) {
	for _, finding := range f.open().Check(f.t.Context(), "", demands) {
		if finding.Severity == platform.Blocker {
			topics = append(topics, finding.Topic)
			said += finding.String() + "\n"
		}
	}
	return topics, said
}

func (f *fakeAPI) create(spec node.Spec) error {
	p := f.open()
	if err := p.Lease(f.t.Context(), "run", []node.Spec{spec}); err != nil {
		return err
	}
	_, err := p.Create(f.t.Context(), spec, node.Identity{Run: "run"})
	return err
}

// podFor returns the pod that is asked for to make a node, by itself or as a StatefulSet's template.
func (f *fakeAPI) podFor(spec node.Spec) corev1.PodTemplateSpec {
	f.t.Helper()
	f.answer("pods/*", runningPod)
	if err := f.create(spec); !errors.Is(err, errStarted) {
		f.t.Fatal(err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	var set struct {
		Spec struct{ Template corev1.PodTemplateSpec }
	}
	err := json.Unmarshal(f.posted["pods"], &set.Spec.Template)
	if spec.Replica {
		set.Spec.Template = corev1.PodTemplateSpec{}
		err = json.Unmarshal(f.posted["statefulsets"], &set)
	}
	if err != nil {
		f.t.Fatal(err)
	}
	return set.Spec.Template
}

const runningPod = "{metadata: {uid: pod}, spec: {containers: [{}]}, status: {phase: Running, podIP: 127.0.0.1}}"

var app = node.Spec{Name: "app-1", Role: "app", CPUs: 1}

func times(n int, spec node.Spec) []node.Demand {
	demands := make([]node.Demand, n)
	for i := range demands {
		demands[i].Spec = spec
	}
	return demands
}

func expectText(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in: %s", want, got)
		}
	}
}
