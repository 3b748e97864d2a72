//go:build accept && linux

package accept

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/docker"
	"tilemark/internal/platform/platformtest"
)

// rewrite replaces a pattern in the requests and the answers of one of an engine's calls.
type rewrite struct{ call, pattern, replacement string }

// engineLike returns the lab's engine behind a proxy, which makes it behave as another does.
func engineLike(t *testing.T, rewrites ...rewrite) string {
	dockerLab(t)
	engine := strings.TrimPrefix(lab(t, "DOCKER_HOST"), "unix://")
	edit := func(path string, body *io.ReadCloser, length *int64) {
		for _, r := range rewrites {
			if *body != nil && strings.HasSuffix(path, r.call) {
				text, _ := io.ReadAll(*body) // one that is cut short fails where it is decoded
				text = regexp.MustCompile(r.pattern).ReplaceAll(text, []byte(r.replacement))
				*body, *length = io.NopCloser(bytes.NewReader(text)), int64(len(text))
			}
		}
	}
	proxy := httptest.NewUnstartedServer(&httputil.ReverseProxy{
		Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("unix", engine)
		}},
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", "engine"
			edit(r.Out.URL.Path, &r.Out.Body, &r.Out.ContentLength)
		},
		ModifyResponse: func(r *http.Response) error {
			edit(r.Request.URL.Path, &r.Body, &r.ContentLength)
			r.Header.Del("Content-Length")
			return nil
		},
	})
	socket := filepath.Join(t.TempDir(), "sock")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	proxy.Listener.Close()
	proxy.Listener = listener
	proxy.Start()
	t.Cleanup(proxy.Close)
	return "unix://" + socket
}

func blockersOf(findings []platform.Finding) string {
	passable := func(f platform.Finding) bool { return f.Severity != platform.Blocker }
	return fmt.Sprint(slices.DeleteFunc(findings, passable))
}

// labRun is a run that a test drives by hand. It is destroyed when the test ends.
type labRun struct {
	platform.Platform
	t    *testing.T
	site platformtest.Site
	id   node.RunID
}

func newLabRun(t *testing.T, where place, p platform.Platform) labRun {
	r := labRun{Platform: p, t: t, site: site(t, where), id: platformtest.NewRun()}
	t.Cleanup(func() {
		if err := platform.DestroyRun(context.Background(), p, r.id); err != nil {
			t.Error(err)
		}
		where.expectOnly(t)
	})
	return r
}

func (r labRun) spec(name node.Name, cpus node.CPUs) node.Spec {
	spec := r.site.Node
	spec.Name, spec.CPUs = name, cpus
	return spec
}

func (r labRun) lease(specs ...node.Spec) {
	r.t.Helper()
	if err := r.Lease(r.t.Context(), r.id, specs); err != nil {
		r.t.Fatal(err)
	}
}

func (r labRun) try(spec node.Spec) (platform.Node, error) {
	return r.Create(r.t.Context(), spec, r.site.Identity(r.id, spec.Name))
}

func (r labRun) create(spec node.Spec) platform.Node {
	r.t.Helper()
	created, err := r.try(spec)
	if err != nil {
		r.t.Fatal(err)
	}
	return created
}

func TestLabAnEnginesLimitsAreFoundBeforehand(t *testing.T) {
	program := staticBuild(t)
	const create = "/containers/create"
	demands := slices.Repeat([]node.Demand{{Needs: node.Needs{Disk: node.MiB}}}, 100)
	for _, c := range []struct {
		name, blockers string
		rewrite        rewrite
	}{
		// This also takes more addresses than a subnet of the lab's pool has.
		{"denies-quotas", "[]", rewrite{"/info", `"CpuCfsQuota":true`, `"CpuCfsQuota":false`}},
		{"drops-quotas", "cannot hold containers", rewrite{create, `"CpuQuota":\d+`, `"CpuQuota":0`}},
		{"volumes-apart", "of disk", rewrite{
			create, `"Volumes":\{"(/\w+)":\{\}\}(.*"HostConfig":\{)`, `"Volumes":null$2"Tmpfs":{"$1":"size=64m"},`,
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := docker.Settings{Hosts: []string{engineLike(t, c.rewrite)}, Network: docker.Bridge}
			p := docker.New(s, program, nil)
			defer platform.Disconnect(p)
			if got := blockersOf(p.Check(t.Context(), "", demands)); !strings.Contains(got, c.blockers) {
				t.Errorf("the blockers are %s", got)
			}
			dockerLab(t).expectOnly(t)
		})
	}
}

func TestLabAFullBridgeIsALimitOfTheSetup(t *testing.T) {
	// This subnet is in none of the engine's pools, and has one address for a container.
	const tiny = `"IPAM":{"Config":[{"Subnet":"198.18.17.0/30"}]}`
	engine := engineLike(t, rewrite{"/networks/create", `"IPAM":null`, tiny})
	p := docker.New(docker.Settings{Hosts: []string{engine}, Network: docker.Bridge}, staticBuild(t), nil)
	r := newLabRun(t, dockerLab(t), p)
	r.lease()
	one, two := p.Check(t.Context(), r.id, make([]node.Demand, 1)), p.Check(t.Context(), r.id, make([]node.Demand, 2))
	if one, two := blockersOf(one), blockersOf(two); one != "[]" || !strings.Contains(two, "/30 subnet") {
		t.Errorf("one node has the blockers %s, and two %s", one, two)
	}
	first := r.create(r.spec("a", 1))
	_, err := r.try(r.spec("b", 1))
	if limit, ok := errors.AsType[*platform.Limit](err); !ok || limit.Topic != platform.Addresses {
		t.Fatalf("the second node gives: %v", err)
	}
	if err := first.Remove(t.Context()); err != nil {
		t.Fatal(err)
	}
	r.create(r.spec("b", 1))
}

func TestLabContainersArePinnedUntilTheyOutnumberTheCPUs(t *testing.T) {
	s := docker.Settings{Hosts: []string{lab(t, "DOCKER_HOST")}, Network: docker.Bridge, Pin: true}
	p := docker.New(s, staticBuild(t), nil)
	r := newLabRun(t, dockerLab(t), p)
	first := r.spec("a", 1)
	driver := node.Spec{Name: "d", Role: node.Driver}
	avoided, err := p.Capabilities().PinBeside(t.Context(), r.id, []node.Spec{first, driver})
	if err != nil || avoided.Size() != 1 {
		t.Fatalf("drivers are to avoid %v: %v", avoided, err)
	}
	r.lease(first)
	container := r.create(first)
	// held returns the container's CPUs and quota, as its own cgroups have them.
	held := func() string {
		read := func(file string) string {
			name := "tilemark-" + string(r.id) + "-a"
			id := tool(t, dockerClient, "inspect", "--format", "{{.Id}}", name)[0]
			return tool(t, "find", "/sys/fs/cgroup", "-path", "*/"+id+"/"+file, "-exec", "cat", "{}", ";")[0]
		}
		return read("cpuset.cpus") + " " + read("cpu.cfs_quota_us")
	}
	if got, described := held(), container.Describe(); got != avoided.String()+" 105000" || described.Placement == nil {
		t.Errorf("the pinned container has %s, and is described as %+v", got, described)
	}
	r.lease(r.spec("large", 4096))
	got, described := held(), container.Describe()
	if !regexp.MustCompile(`[-,]\d+ 100000$`).MatchString(got) || described.Pinned {
		t.Errorf("beside too many others it has %s, and is described as %+v", got, described)
	}
}
