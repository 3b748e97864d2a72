package full

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"tilemark/internal/workload/mail/wire"
)

// copies is what one account has of a message.
type copies struct {
	damaged bool
	files   []fs.FileInfo
}

// copiesIn finds some messages in a maildir. If a late command changes that meanwhile, it looks again.
func copiesIn(
	ctx context.Context, maildir string, sent map[wire.Serial]wire.Fingerprint,
) (map[wire.Serial]copies, error) {
	for ctx.Err() == nil {
		before, err := list(maildir)
		if err != nil {
			return nil, err
		}
		held, readErr := read(before, sent)
		after, err := list(maildir)
		if err != nil || slices.Equal(before, after) {
			return held, errors.Join(readErr, err)
		}
	}
	return nil, ctx.Err()
}

// file is the file of one message.
type file struct{ folder, path string }

// list returns a maildir's messages other than the stock, with those that were expunged last.
func list(maildir string) (files []file, err error) {
	for _, folder := range folders {
		for _, part := range []string{"new", "cur"} {
			dir := filepath.Join(maildir, folder, part)
			entries, err := os.ReadDir(dir)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
			for _, entry := range entries {
				if !strings.Contains(entry.Name(), "."+stockHost+",") {
					files = append(files, file{folder, filepath.Join(dir, entry.Name())})
				}
			}
		}
	}
	return files, nil
}

func read(files []file, sent map[wire.Serial]wire.Fingerprint) (map[wire.Serial]copies, error) {
	held := map[wire.Serial]copies{}
	for _, f := range files {
		message, err := os.ReadFile(f.path)
		info, statErr := os.Stat(f.path)
		if err := errors.Join(err, statErr); err != nil {
			return nil, err
		}
		serial, named := serialOf(message)
		fingerprint, accepted := sent[serial]
		c := held[serial]
		// Expiry can cross a user's move or deletion. Both then link the same delivery's file.
		sameFile := func(other fs.FileInfo) bool { return os.SameFile(info, other) }
		again := f.folder == expunged && slices.ContainsFunc(c.files, sameFile)
		if !named || !accepted || again {
			continue
		}
		// The servers put their own fields before what was sent.
		whole := wire.FingerprintOf(message[max(0, len(message)-fingerprint.Bytes()):]) == fingerprint
		held[serial] = copies{c.damaged || !whole, append(c.files, info)}
	}
	return held, nil
}

// serialOf reads the serial of a message that a user sent.
func serialOf(message []byte) (_ wire.Serial, ok bool) {
	header, _, _ := bytes.Cut(message, []byte("\r\n\r\n"))
	_, id, _ := bytes.Cut(header, []byte("\r\nMessage-ID: <"))
	digits, _, _ := bytes.Cut(id, []byte("@"))
	n, err := strconv.ParseInt(string(digits), 10, 64)
	return wire.Serial(n), err == nil
}
