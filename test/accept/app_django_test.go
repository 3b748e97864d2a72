//go:build accept && linux

package accept

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"tilemark/internal/record"
)

const djangoTag = "localhost/django:1"

// djangoImage returns the file of an image with Debian's Django and PostgreSQL. It is built once.
func djangoImage(t *testing.T) string {
	cache, err := os.UserCacheDir()
	orFatal(t, err)
	file := filepath.Join(cache, "tilemark-lab", "django.tar")
	if _, err := os.Stat(file); err == nil {
		return file
	}
	layer := filepath.Join(t.TempDir(), "layer.tar")
	tool(t, "mmdebstrap", "--variant=essential", "--include="+strings.Join(djangoPackages, ","), "bookworm", layer)
	orFatal(t, os.MkdirAll(filepath.Dir(file), 0o755))
	saveImage(t, djangoTag, layer, v1.Config{}, file+".new")
	orFatal(t, os.Rename(file+".new", file))
	return file
}

// deployedDjango is a recorded study, changed to deploy the site.
func deployedDjango(t *testing.T, binary string) (study string) {
	t.Run("recording", func(t *testing.T) { study = recordDjango(t, binary, "--no-assets") })
	roles, err := os.ReadFile(djangoSite(t) + "/roles.yaml")
	if orFatal(t, err); t.Failed() {
		t.FailNow()
	}
	indented := regexp.MustCompile(`(?m)^`).ReplaceAllString(strings.TrimSpace(string(roles)), "    ")
	study = strings.Replace(study, "  kind: http\n", "  kind: app\n  roles:\n"+indented+"\n", 1)
	return strings.Replace(study, "load: {users: 10}", "load: {find: users}", 1)
}

func djangosMaximum(t *testing.T, binary, study, platform, cpus string) float64 {
	r, took := run(t, binary, 0, append(sets("platform="+platform, "nodes.web.cpus="+cpus, "nodes.db.cpus=0.3"), study)...)
	maximum := r.Summary.Metrics[0]
	if t.Logf("RESULT %v users with %s CPUs on %s, in %v", maximum.Value, cpus, platform, took); maximum.AtLeast {
		t.Error("that is only a bound")
	}
	return maximum.Value
}

func TestDjangoOnLocal(t *testing.T) {
	binary := build(t)
	djangosMaximum(t, binary, writeStudy(t, deployedDjango(t, binary)), "local", "0.7")
}

func TestDjangoOnDockerWithHalfTheCPUInLab(t *testing.T) {
	binary, engine := build(t), dockerLab(t)
	loadIntoDocker(t, djangoTag, djangoImage(t))
	study := writeStudy(t, deployedDjango(t, binary))
	whole, half := djangosMaximum(t, binary, study, engine.platform, "0.7"), djangosMaximum(t, binary, study, engine.platform, "0.35")
	if engine.expectOnly(t); half < 0.4*whole || half > 0.6*whole {
		t.Error("that is not 40% to 60%")
	}
}

func TestDjangoOnKubernetesInLab(t *testing.T) {
	binary, cluster := build(t), kubernetesLab(t)
	loadIntoKubernetes(t, djangoTag, djangoImage(t))
	djangosMaximum(t, binary, writeStudy(t, deployedDjango(t, binary)), cluster.platform, "0.35")
	cluster.expectOnly(t)
}

func TestDjangoInAGuestInLab(t *testing.T) {
	binary, guests := build(t), libvirtLab(t)
	loadIntoDocker(t, djangoTag, djangoImage(t))
	// Emulated guests show that it works, whatever else the machine is doing.
	flags := sets("platform={kind: docker, shared: true, inside: "+guests.platform+"}", "load={users: 1}", "relax=50", "workload.timeout=2min", "timing.measure=60s")
	r, took := run(t, binary, 0, append(flags, writeStudy(t, deployedDjango(t, binary)))...)
	guests.expectOnly(t)
	for _, op := range r.Summary.Steps[0].Operations {
		if op.OK == 0 || op.Failed > 0 {
			t.Errorf("got %+v", op)
		}
	}
	t.Logf("RESULT passed after %v", took)
}

func TestATileOfDjangoAndMail(t *testing.T) {
	binary := build(t)
	_, keys, _ := strings.Cut(deployedDjango(t, binary), "\nworkload:\n")
	keys, rest, _ := strings.Cut(keys, "\nload: {find: users}")
	part := regexp.MustCompile(`(?m)^`).ReplaceAllString(keys, "    ")
	study := fmt.Sprintf("workload:\n  kind: tile\n  parts:\n    - kind: mail\n    - name: admin\n      users: 25\n%s\nload: {find: tiles}%s", part, rest)
	r, took := run(t, binary, 0, writeStudy(t, study))
	expectLabels(t, r.Summary, record.OwnTile)
	score := r.Summary.Metrics[0]
	if t.Logf("RESULT %s %.2f, in %v", score.Name, score.Value, took); score.Value == 0 || score.AtLeast {
		t.Error("that is no maximum")
	}
}

func TestASlowerBuildOfDjangoIsGated(t *testing.T) {
	binary := build(t)
	study := regexp.MustCompile(`(?m)^ +think: [1-9].*\n|^timing:.*\n`).ReplaceAllString(deployedDjango(t, binary), "")
	slower := filepath.Join(t.TempDir(), "site")
	tool(t, "cp", "-r", os.Getenv("SITE"), slower)
	tool(t, "touch", slower+"/reconnects")
	study += "variants: [{name: released}, {name: candidate, set: {workload.roles.1.files: " + slower + "}}]\n"
	flags := sets("load={users: 2}", "timing={ramp: 0s, warmup: 2s, measure: 8s}", "budget=5min", "repeat=auto")
	r, took := run(t, binary, 1, append(flags, "--gate", writeStudy(t, study))...)
	t.Logf("RESULT exit 1 after %v: %+v", took, r.Summary.Comparisons[0])
}
