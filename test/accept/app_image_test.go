//go:build accept && linux

package accept

import (
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"tilemark/internal/node"
)

func orFatal(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// saveImage makes an image of one layer, and writes it to a file that an engine can load.
func saveImage(t *testing.T, tag, layerFile string, config v1.Config, file string) v1.Image {
	t.Helper()
	reference, err := name.NewTag(tag)
	orFatal(t, err)
	layer, err := tarball.LayerFromFile(layerFile)
	orFatal(t, err)
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: string(node.Remote()), Config: config, RootFS: v1.RootFS{Type: "layers"}})
	orFatal(t, err)
	image, err = mutate.AppendLayers(image, layer)
	orFatal(t, err)
	orFatal(t, tarball.WriteToFile(file, reference, image))
	return image
}

func loadIntoDocker(t *testing.T, tag, file string) {
	lab(t, "LAB_DOCKER_IP") // so that DOCKER_HOST is the lab's
	tool(t, dockerClient, "load", "--input", file)
	t.Cleanup(func() { tool(t, dockerClient, "rmi", tag) })
}

func loadIntoKubernetes(t *testing.T, _, file string) {
	tool(t, "../lab/kubernetes", "load", filepath.Dir(filepath.Dir(lab(t, "KUBECONFIG"))), file)
}

// bareImage has one program, and no shell. It is in a registry that only the controller reaches, and in the lab.
func bareImage(t *testing.T, load func(t *testing.T, tag, file string)) (tag string) {
	dir := t.TempDir()
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	tag = server.Listener.Addr().String() + "/bare:1"
	tool(t, "env", "CGO_ENABLED=0", "go", "build", "-o", dir+"/srv/bare", "./testdata/bare")
	tool(t, "tar", "-C", dir, "--mode=a+rx", "-cf", dir+"/layer.tar", "srv")
	config := v1.Config{Entrypoint: []string{"./bare", "first"}, Cmd: []string{"usual"}, User: "1234", WorkingDir: "/srv", Env: []string{"GREETING=hello"}}
	image := saveImage(t, tag, dir+"/layer.tar", config, dir+"/image.tar")
	reference, err := name.NewTag(tag)
	orFatal(t, err)
	orFatal(t, remote.Write(reference, image))
	load(t, tag, dir+"/image.tar")
	return tag
}

func writeStudy(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "study.yaml")
	orFatal(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func expectABareImageRunsUnchanged(t *testing.T, p place, tag string) {
	binary := build(t)
	study := writeStudy(t, fmt.Sprintf(`
platform: %s
workload:
  kind: app
  roles:
    - {name: end, image: %[2]q, port: 8000, command: [./bare, own]}
    - {name: back, image: %[2]q, port: 8000, env: {BEHIND: "{{end.address}}"}}
    - {name: front, image: %[2]q, port: 8000, args: [other], load: [./bare, done], env: {GREETING: welcome, BEHIND: "{{back.address}}"}}
  cycle: 200ms
  journey:
    - expect: {contains: "[first other] as 1234 in /srv says welcome; [first usual] as 1234 in /srv says hello; [own] as 1234 in /srv says hello"}
nodes: {end: {cpus: 0.3}, back: {cpus: 0.3}, front: {cpus: 0.3}}
load: {users: 4}
timing: {ramp: 0s, warmup: 1s, measure: 3s}
relax: 10
`, p.platform, tag))
	r, _ := run(t, binary, 0, study)
	if op, first := r.Summary.Steps[0].Operations[0], r.Summary.Setup.Nodes[0]; op.OK == 0 || op.Failed > 0 || first.Image != tag || first.ImageID == "" {
		t.Errorf("got %+v from %+v", op, first)
	}
	output := command(t, binary, 4, "run", study, "--out", outFolder(t), "--set", "workload.roles.1.args=[exit]")
	if !strings.Contains(output, "started with [first exit]") {
		t.Error("its log is not shown")
	}
	p.expectOnly(t)
}

func TestLabAnImageWithoutAShellRunsOnDocker(t *testing.T) {
	expectABareImageRunsUnchanged(t, dockerLab(t), bareImage(t, loadIntoDocker))
}

func TestLabARunRefusesAnotherBuildOfItsImage(t *testing.T) {
	engine, tag := dockerLab(t), bareImage(t, loadIntoDocker)
	running := start(t, []string{build(t)}, writeStudy(t, fmt.Sprintf(`{platform: docker, load: {users: 2}, repeat: 2, relax: 10,
workload: {kind: app, roles: [{name: web, image: %q, port: 8000}]}, timing: {ramp: 0s, warmup: 1s, measure: 3s}}`, tag)))
	running.awaitSeconds(1)
	container := tool(t, dockerClient, "create", tag)[0]
	tool(t, dockerClient, "commit", container, tag)
	tool(t, dockerClient, "rm", container)
	running.end(4)
	if reasons := read(t, running.out).Summary.Reasons; !strings.Contains(reasons[0], "has changed since") {
		t.Errorf("got %q", reasons)
	}
	engine.expectOnly(t)
}

func TestLabAnImageWithoutAShellRunsOnKubernetes(t *testing.T) {
	expectABareImageRunsUnchanged(t, kubernetesLab(t), bareImage(t, loadIntoKubernetes))
}
