//go:build linux

package local

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"tilemark/internal/study"
)

// openStudy opens the platform of a study in a folder that holds the folders "fast" and "slow", and the file "notes".
func openStudy(t *testing.T, text string) (*Platform, string, error) {
	dir := canonical(t.TempDir())
	must(t, os.Mkdir(filepath.Join(dir, "fast"), 0o700))
	must(t, os.Mkdir(filepath.Join(dir, "slow"), 0o700))
	writeFile(t, filepath.Join(dir, "notes"), "")
	text += "workload: {kind: auction}\nload: {users: 1}\n"
	document, err := study.Read(study.Source{Name: "s.yaml", Dir: dir, Text: []byte(text)}, study.Options{})
	must(t, err)
	p := Kind().Open(document.Study.Platform.Settings, document.Study.Nodes)
	return p.(*Platform), dir, document.Err()
}

func TestOpenResolvesDatastoresFromTheStudysFolder(t *testing.T) {
	p, dir, err := openStudy(t, "platform: {kind: local, datastores: [fast, slow]}\nnodes: {auction: {datastore: ./slow/}}\n")
	must(t, err)
	for name, want := range map[string]string{"": "fast", "./slow/": "slow"} {
		if got, err := p.datastores.find(name); err != nil || got != filepath.Join(dir, want) {
			t.Errorf("datastore %q is %q, %v", name, got, err)
		}
	}
}

func TestOpenReportsAllFaults(t *testing.T) {
	_, _, err := openStudy(t, `platform:
  datastores:
    - notes
    - absent
  image: x
nodes:
  auction:
    host: a
    datastore: slow
`)
	wantError(t, err, "s.yaml:3:7: ", "is not a folder", "s.yaml:4:7: ", "does not exist", `s.yaml:5:3: unknown key "image"`,
		"s.yaml:8:11: nodes.auction.host cannot be honoured", `s.yaml:9:16: datastore "slow" is not listed`)
}

func TestDefaultDatastore(t *testing.T) {
	dir := canonical(t.TempDir())
	for tmpdir, want := range map[string]string{dir: dir, "": canonical("/var/tmp")} {
		t.Setenv("TMPDIR", tmpdir)
		if got := New(Settings{}).datastores.paths; !slices.Equal(got, []string{want}) {
			t.Errorf("with TMPDIR=%q the datastores are %q", tmpdir, got)
		}
	}
}
