package runfolder

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// hashes holds a hash for every file of a run folder, by its path there.
type hashes struct {
	Files map[string]hash `json:"files"`
}

type hash struct {
	SHA256 string `json:"sha256"`
	// Lines has two bytes for each line of a record, by which to say where it was changed.
	Lines []byte `json:"lines,omitempty"`
}

// scan calls each with the start of every line of a record, and its two bytes. It returns the file's hash.
func scan(path string, each func(start []byte, sum [2]byte)) (string, error) {
	file, err := openFile(path, streamLimit)
	if err != nil {
		return "", err
	}
	defer file.Close()
	whole := sha256.New()
	if !slices.Contains([]string{".json", ".jsonl", ".yaml"}, filepath.Ext(path)) {
		_, err := io.Copy(whole, file)
		return hex.EncodeToString(whole.Sum(nil)), err
	}
	// A line is taken in parts, since an imported file may be all one line.
	reader := bufio.NewReader(io.TeeReader(file, whole))
	var start []byte
	var sum uint32
	for {
		part, err := reader.ReadSlice('\n')
		start = append(start, part[:min(len(part), 100-len(start))]...)
		sum = crc32.Update(sum, crc32.IEEETable, part)
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if len(start) > 0 {
			each(start, [2]byte{byte(sum >> 8), byte(sum)})
		}
		if errors.Is(err, io.EOF) {
			return hex.EncodeToString(whole.Sum(nil)), nil
		} else if err != nil {
			return "", err
		}
		start, sum = start[:0], 0
	}
}

// contents lists a run folder's files, but for the hashes and what is hidden at any level.
func contents(dir string) (names []string, _ error) {
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && name != HashesFile && !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, name)
		}
		return err
	})
	return names, err
}

// Seal writes the hashes of all that the folder now holds.
func (f *Folder) Seal() error {
	names, err := contents(f.dir)
	all := hashes{Files: map[string]hash{}}
	for _, name := range names {
		var h hash
		var unread error
		h.SHA256, unread = scan(filepath.Join(f.dir, name), func(_ []byte, sum [2]byte) {
			h.Lines = append(h.Lines, sum[:]...)
		})
		all.Files[name] = h
		err = errors.Join(err, unread)
	}
	data, encodeErr := encodeIndented(all)
	if err := errors.Join(err, encodeErr); err != nil {
		return err
	}
	return f.disk.replace(filepath.Join(f.dir, HashesFile), data)
}

// Unseal removes the hashes, before the folder changes.
func (f *Folder) Unseal() error {
	if err := os.Remove(filepath.Join(f.dir, HashesFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Sealed reports whether the folder has hashes. That of a run that is live, or was killed, has none.
func (r Run) Sealed() bool {
	_, err := os.Stat(filepath.Join(r.Dir, HashesFile))
	return err == nil
}

// Changes returns how many files a sealed folder has hashes for, and a sentence on each that is not as it was.
// Files that were added are no change, but for a journal, which would change the summary.
func (r Run) Changes(except ...string) (files int, sentences []string) {
	var all hashes
	data, err := readFile(filepath.Join(r.Dir, HashesFile), documentLimit)
	if refused, ok := errors.AsType[*InputError](err); ok {
		return 0, []string{HashesFile + " " + refused.Problem + "."}
	}
	if err == nil {
		err = json.Unmarshal(data, &all)
	}
	if _, listed := all.Files[SummaryFile]; err != nil || !listed {
		return 0, []string{HashesFile + " is damaged."}
	}
	for _, name := range slices.Sorted(maps.Keys(all.Files)) {
		if !filepath.IsLocal(name) {
			sentences = append(sentences, fmt.Sprintf("%s names %q, which is outside the folder.", HashesFile, name))
			continue
		}
		change := changeIn(filepath.Join(r.Dir, name), all.Files[name])
		if change != "" && !slices.Contains(except, name) {
			sentences = append(sentences, name+" "+change+".")
		}
	}
	_, listed := all.Files[journalFile]
	if _, err := os.Lstat(filepath.Join(r.Dir, journalFile)); err == nil && !listed {
		sentences = append(sentences, journalFile+" has been added since the run.")
	}
	return len(all.Files), sentences
}

func changeIn(path string, was hash) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return "is missing"
	}
	var where string
	lines := 0
	now, err := scan(path, func(start []byte, sum [2]byte) {
		lines++
		if where == "" && (2*lines > len(was.Lines) || [2]byte(was.Lines[2*lines-2:]) != sum) {
			where = fmt.Sprintf(", first in line %d, which now starts `%s`", lines, strings.TrimSpace(string(start)))
		}
	})
	switch refused, ok := errors.AsType[*InputError](err); {
	case ok:
		return refused.Problem
	case err != nil:
		return fmt.Sprintf("cannot be read: %v", errors.Unwrap(err))
	case now == was.SHA256:
		return ""
	case where == "" && 2*lines < len(was.Lines):
		where = fmt.Sprintf(": it has lost all after line %d", lines)
	}
	return "has been changed since the run" + where
}
