package runfolder

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"tilemark/internal/record"
)

// A summary grows with each step, so to rewrite it after each would cost the square of the steps. While a run goes
// on, a large summary's changes are appended to a journal instead, and it is rewritten only as that outgrows it.
const (
	// smallSummary is the size of compact JSON up to which a summary is always rewritten.
	smallSummary = 256 << 10
	// journalGrowth is how many times its summary's size a journal may reach.
	journalGrowth = 3
)

// journalEntry is one line of the journal.
type journalEntry struct {
	// Base is the SHA-256 of summary.json as compact JSON. A journal that has outlived its summary is ignored.
	Base  string `json:"base"`
	Delta delta  `json:"delta"`
}

func digest(compact []byte) string {
	sum := sha256.Sum256(compact)
	return hex.EncodeToString(sum[:])
}

// journal is what a Folder remembers of the summary that it has stored.
type journal struct {
	mu sync.Mutex
	// latest is the summary as compact JSON, with all changes. base is the digest of summary.json.
	latest, base string
	// room is the bytes that may yet be appended, and pending is true if any have been.
	room    int
	pending bool
}

// WriteSummary replaces summary.json atomically. It is then whole, and needs no journal.
func (f *Folder) WriteSummary(summary record.Summary) error { return f.storeSummary(summary, true) }

// UpdateSummary is WriteSummary for a run that goes on. Read sees the change at once, even after a crash,
// but a large summary.json may lack it until FlushSummary.
func (f *Folder) UpdateSummary(summary record.Summary) error { return f.storeSummary(summary, false) }

// FlushSummary makes summary.json whole.
func (f *Folder) FlushSummary() error {
	f.journal.mu.Lock()
	defer f.journal.mu.Unlock()
	if !f.journal.pending {
		return nil
	}
	return f.rewriteSummary([]byte(f.journal.latest))
}

func (f *Folder) storeSummary(summary record.Summary, whole bool) error {
	compact, err := compactSummary(summary)
	if err != nil {
		return err
	}
	for _, step := range summary.Steps {
		f.ReserveStep(step.Number)
	}
	j := &f.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	if whole || summary.Complete || len(compact) <= smallSummary || j.room == 0 {
		return f.rewriteSummary(compact)
	}
	text := string(compact)
	line, err := json.Marshal(journalEntry{Base: j.base, Delta: diff(j.latest, text)})
	if err != nil {
		return err
	}
	if len(line) >= j.room {
		return f.rewriteSummary(compact)
	}
	j.pending = true
	if err := f.disk.appendSynced(filepath.Join(f.dir, journalFile), append(line, '\n')); err != nil {
		j.room = 0 // nothing may follow half a line
		return err
	}
	j.latest = text
	j.room -= len(line) + 1
	return nil
}

func (f *Folder) rewriteSummary(compact []byte) error {
	j := &f.journal
	j.room = 0 // after a failure it is not known which summary.json stands
	if err := f.disk.replace(filepath.Join(f.dir, SummaryFile), indented(compact)); err != nil {
		return err
	}
	if err := os.Remove(filepath.Join(f.dir, journalFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	j.latest, j.base = string(compact), digest(compact)
	j.pending = false
	j.room = min(journalGrowth*len(compact), int(summaryLimit))
	return nil
}

// replay returns a summary's text with the changes of a journal. A last line that was cut short is left out.
func replay(text []byte, path string, journal []byte) ([]byte, error) {
	var compact bytes.Buffer
	if len(journal) == 0 || json.Compact(&compact, text) != nil {
		return text, nil // decoding says what is wrong, and where
	}
	base, number := digest(compact.Bytes()), 0
	latest, spare := compact.Bytes(), []byte(nil)
	for line := range bytes.Lines(journal) {
		if !bytes.HasSuffix(line, []byte("\n")) {
			break
		}
		number++
		var entry journalEntry
		err := json.Unmarshal(line, &entry)
		if err == nil && entry.Base != base {
			break
		}
		if err == nil {
			spare, err = entry.Delta.apply(spare[:0], latest)
		}
		if err != nil {
			return nil, inputErrorf(path, "line %d is damaged: %v", number, err)
		}
		latest, spare = spare, latest
	}
	return latest, nil
}
