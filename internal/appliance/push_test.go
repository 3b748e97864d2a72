package appliance

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

func TestPushUsesDockersLoginAndCanBePulled(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	store := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "right" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			http.Error(w, "who are you", http.StatusUnauthorized)
			return
		}
		store.ServeHTTP(w, r)
	}))
	defer server.Close()
	dir, host := t.TempDir(), server.Listener.Addr().String()
	t.Setenv("DOCKER_CONFIG", dir)
	login := func(password string) {
		must(os.WriteFile(filepath.Join(dir, "config.json"), fmt.Appendf(nil, `{"auths": {%q: {"username": "u", "password": %q}}}`, host, password), 0o600))
	}
	var system bytes.Buffer
	archive := tar.NewWriter(&system)
	must(archive.WriteHeader(&tar.Header{Name: "marker"}))
	must(archive.Close())
	built := filepath.Join(dir, "system.tar")
	must(os.WriteFile(built, system.Bytes(), 0o600))

	to, err := ParseDestination(host + "/tilemark:test")
	must(err)
	if login("wrong"); !strings.Contains(fmt.Sprint(to.Check()), "who are you") {
		t.Errorf("with a wrong password, Check gave %v", to.Check())
	}
	login("right")
	must(to.Check())
	pushed, err := to.Push(t.Context(), built)
	must(err)
	reference, err := name.NewDigest(pushed)
	must(err)
	image, err := remote.Image(reference, remote.WithAuthFromKeychain(authn.DefaultKeychain))
	must(err)
	if file, err := tar.NewReader(mutate.Extract(image)).Next(); err != nil || file.Name != "marker" {
		t.Errorf("the image holds %v, %v", file, err)
	}
}

func TestNothingIsPushedToADefaultRegistry(t *testing.T) {
	for _, tag := range []string{"tilemark:full", "someone/tilemark:full"} {
		if _, err := ParseDestination(tag); err == nil {
			t.Errorf("%s was taken", tag)
		}
	}
}
