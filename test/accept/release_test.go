//go:build accept && linux

package accept

import (
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func shell(t *testing.T, dir, script string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "bash", "-euc", script)
	command.Dir = dir
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

// The package is installed by dpkg, under a root of its own. All is built from a clone, so it is the last commit that is checked.
func TestEachWayToInstall(t *testing.T) {
	dir := t.TempDir()
	repository, _ := filepath.Abs("../..")
	t.Setenv("URL", "file://"+repository)
	t.Setenv("ARCH", runtime.GOARCH)
	t.Setenv("GOFLAGS", "-buildvcs=auto") // the default, whatever this machine has set
	t.Log(shell(t, dir, `
		git clone -q "$URL" clone
		git -C clone tag v0.9.9
		clone/scripts/release dist
		(cd dist && sha256sum --quiet -c SHA256SUMS && du -h *)
		tar -xf dist/tilemark-0.9.9-linux-$ARCH.tar.gz
		mkdir -p root/var/lib/dpkg
		dpkg --root="$PWD/root" --log=/dev/null --force-not-root -i dist/tilemark_0.9.9_$ARCH.deb
		GOBIN=$PWD/bin go -C clone install ./cmd/tilemark`))
	for _, binary := range []string{"tilemark-0.9.9-linux-" + runtime.GOARCH, "root/usr/bin", "bin"} {
		t.Setenv("TILEMARK", filepath.Join(dir, binary, "tilemark"))
		said := shell(t, t.TempDir(), `"$TILEMARK" version; "$TILEMARK" run --set load.from=100 --set load.to=100; ls results/*/report.html`)
		if !strings.Contains(said, "tilemark v0.9.9") || !strings.Contains(said, "at least 100 users") {
			t.Errorf("%s:\n%s", binary, said)
		}
	}
	listed := shell(t, dir, `tar -tf dist/*-macos-arm64.tar.gz; dpkg-deb -c dist/*_arm64.deb`)
	for _, want := range []string{"/tilemark-linux-amd64", "/LICENSE", "/NOTICES", "usr/share/man/man1/tilemark.1.gz", "completions/tilemark", "study.schema.json"} {
		if !strings.Contains(listed, want+"\n") {
			t.Errorf("no package has %s", want)
		}
	}
}
