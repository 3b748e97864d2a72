package datagen

import (
	"bytes"
	"compress/flate"
	"errors"
	"image/jpeg"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// compressed returns the share of its size that is left of data.
func compressed(t *testing.T, data []byte) float64 {
	t.Helper()
	var out bytes.Buffer
	w, err := flate.NewWriter(&out, flate.BestCompression)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := w.Write(data); errors.Join(err, w.Close()) != nil {
		t.Fatal("compression failed")
	}
	return float64(out.Len()) / float64(len(data))
}

func TestStreamsRepeatOnlyWithTheSameArguments(t *testing.T) {
	draw := func(s Stream) string { return s.Person() + s.Address() + s.Text(50) }
	want := draw(New(1, "a", 2))
	if got := draw(New(1, "a", 2)); got != want {
		t.Errorf("got %q, then %q", want, got)
	}
	for i, other := range []Stream{New(2, "a", 2), New(1, "b", 2), New(1, "a", 3), New(1, "a"), New(1, "a", 2, 0)} {
		if draw(other) == want {
			t.Errorf("stream %d repeats the first", i)
		}
	}
}

func TestDeckDealsEveryCardInEachRound(t *testing.T) {
	deck := New(1, "deck").Deck(20)
	var previous []int
	for range 3 {
		round := make([]int, 20)
		for i := range round {
			round[i] = deck.Deal()
		}
		if distinct := slices.Compact(slices.Sorted(slices.Values(round))); len(distinct) != 20 || slices.Equal(round, previous) {
			t.Errorf("dealt %v after %v", round, previous)
		}
		previous = round
	}
}

func TestTextHasItsLengthAndCompressesNoBetterThanProse(t *testing.T) {
	s := New(1, "text")
	var all []byte
	for length := range 500 {
		text := s.Text(length)
		if len(text) < length || len(text) > length+16 || !strings.HasSuffix(text, ".") {
			t.Fatalf("for %d bytes got %q", length, text)
		}
		all = append(all, text...)
	}
	if left := compressed(t, all); left < 0.45 {
		t.Errorf("text compresses to %.2f", left)
	}
}

func TestImagesDecodeAndDoNotCompress(t *testing.T) {
	s := New(1, "images")
	all := make([]byte, 10*3000)
	for image := range slices.Chunk(all, 3000) {
		s.Image(image)
		if _, err := jpeg.Decode(bytes.NewReader(image)); err != nil {
			t.Error(err)
		}
	}
	if left := compressed(t, all); left < 0.85 {
		t.Errorf("thumbnails together compress to %.2f", left)
	}
	reused := all[3000:6000]
	if New(1, "images").Image(reused); !bytes.Equal(reused, all[:3000]) {
		t.Error("an image depends on what its buffer held")
	}
}

func TestWriteFileAndFlush(t *testing.T) {
	dir, want := t.TempDir(), New(1, "file").Bytes(eagerSize+1)
	if err := errors.Join(WriteFile(filepath.Join(dir, "f"), want), Flush(t.Context(), dir)); err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(filepath.Join(dir, "f")); err != nil || !bytes.Equal(got, want) {
		t.Errorf("read %d bytes back, error %v", len(got), err)
	}
	if err := WriteFile(filepath.Join(dir, "missing", "f"), want); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("in a missing folder: %v", err)
	}
}
