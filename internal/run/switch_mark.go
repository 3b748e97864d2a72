package run

import (
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"tilemark/internal/plan"
	"tilemark/internal/record"
	"tilemark/internal/support/scratch"
	"tilemark/internal/support/textfile"
)

const (
	switchPrefix    = "tilemark-switched-"
	switchMarkFile  = "mark.json"
	switchMarkLimit = 64 * textfile.KiB
)

// switchMark says, outside the run folder, that a variant's "after" is due. It holds no command: one is only ever
// taken from a study that the user names, and the mark serves to recognise it.
type switchMark struct {
	record.RepeatID
	// Folder is the run folder, and Started tells its run from a later one in the same place.
	Folder  string    `json:"folder"`
	Started time.Time `json:"started"`
	// Command is a slow, salted hash of the command and its folder, since its words may hold secrets.
	Salt    string `json:"salt"`
	Command []byte `json:"command"`

	home *scratch.Folder
}

func (m *switchMark) hash(dir string, words []string) ([]byte, error) {
	const rounds = 100_000
	return pbkdf2.Key(sha256.New, fmt.Sprintf("%q %q", dir, words), []byte(m.Salt), rounds, sha256.Size)
}

// markSwitch stores a mark, which counts as a live run's until it is removed or this process ends.
func (r *rounds) markSwitch(t plan.Repeat) (*scratch.Folder, error) {
	folder, err := filepath.Abs(r.out.folder.Dir())
	if err != nil {
		return nil, err
	}
	mark := switchMark{RepeatID: t.RepeatID, Folder: folder, Started: r.book.started(), Salt: rand.Text()}
	mark.Command, err = mark.hash(r.HookDir, t.Arm.Variant.After)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(mark)
	if err != nil {
		return nil, err
	}
	home, err := scratch.Make(switchPrefix)
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(home.Path, switchMarkFile), text, 0o600); err != nil {
		return nil, errors.Join(err, home.Remove())
	}
	return home, nil
}

// abandonedSwitches takes over the marks of dead runs. The caller must remove or release the home of each.
func abandonedSwitches() (marks []*switchMark, _ error) {
	homes, all := scratch.Abandoned(switchPrefix)
	for _, home := range homes {
		mark := &switchMark{home: home}
		text, err := textfile.ReadFile(filepath.Join(home.Path, switchMarkFile), switchMarkLimit)
		if errors.Is(err, fs.ErrNotExist) || err == nil && len(text) == 0 {
			all = errors.Join(all, home.Remove()) // its run died while it made the mark, and so had switched nothing
			continue
		}
		if err == nil {
			err = json.Unmarshal(text, mark)
		}
		if err != nil {
			home.Release()
			all = errors.Join(all, fmt.Errorf("%s is damaged (%w); remove that folder", home.Path, err))
			continue
		}
		marks = append(marks, mark)
	}
	return marks, all
}
