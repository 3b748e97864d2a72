package power

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"tilemark/internal/importer/toolout"
	"tilemark/internal/record"
	"tilemark/internal/study"
)

const (
	// followPace bounds how late a line is seen, and so the error in the log's clock.
	followPace = 25 * time.Millisecond
	// logTail is far longer than a line, and mostBurst than what is written at once.
	logTail, mostBurst = 16 << 10, 4 << 20
)

func decodePTDaemon(at study.Section, keys *common) opener {
	given := struct {
		common
		File study.Section `study:"file,required"`
	}{common: *keys}
	at.Decode(&given)
	*keys = given.common
	file, _ := given.File.Path()
	return func(c Config, _ func(Config) (Files, error)) (instrument, error) {
		return &logFollower{file: file, every: c.interval(), turn: newTurn()}, nil
	}
}

// logFollower reads a log as PTDaemon writes it.
type logFollower struct {
	file  string
	every time.Duration
	turn  turn
}

// piece is some of the file, up to an offset.
type piece struct {
	text string
	end  int64
	of   fs.FileInfo
	// follows is false unless the text goes on from the piece before.
	follows bool
}

// next reads what has come since a piece, or the last bytes of that. A file that was replaced or emptied is all new.
func (f *logFollower) next(ctx context.Context, last piece, most int64) (piece, error) {
	return take(ctx, f.turn, func() (piece, error) {
		file, err := os.Open(f.file)
		if err != nil {
			return piece{}, permanentError{err}
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil {
			return piece{}, err
		}
		if !info.Mode().IsRegular() {
			return piece{}, permanentf("%s is not a file", f.file)
		}
		from := max(0, info.Size()-most)
		follows := last.of != nil && os.SameFile(last.of, info) && last.end >= from && last.end <= info.Size()
		if follows {
			from = last.end
		}
		text, err := io.ReadAll(io.NewSectionReader(file, from, info.Size()-from))
		return piece{string(text), from + int64(len(text)), info, follows}, err
	})
}

func (f *logFollower) probe(ctx context.Context) error {
	tail, err := f.next(ctx, piece{}, mostBurst)
	if err != nil {
		return err
	}
	for _, line := range slices.Backward(strings.Split(tail.text, "\n")) {
		if w, ok := toolout.PTDaemonWatts(line); ok {
			return checkPlausible(w)
		}
	}
	if toolout.IsPTDaemonConsole(tail.text) {
		return permanentf("%s: %w", f.file, toolout.ErrPTDaemonConsole)
	}
	return fmt.Errorf("%s has no samples yet", f.file)
}

func (f *logFollower) record(ctx context.Context, start time.Time, stopping <-chan struct{}) []record.Reading {
	var log sampleLog
	last, failure := f.next(ctx, piece{}, logTail)
	log.unfinished = last.text[strings.LastIndexByte(last.text, '\n')+1:]
	follow := func() {
		more, err := f.next(ctx, last, mostBurst)
		if err == nil {
			log.add(more, time.Now())
			last = more
		}
		if ctx.Err() == nil {
			failure = err
		}
	}
	for pause(ctx, followPace, stopping) {
		follow()
	}
	// The lines about the step's end may still be in PTDaemon's buffer.
	stopped := time.Now()
	for follow(); !log.reaches(stopped.Add(-f.every)) && pause(ctx, followPace, nil); {
		follow()
	}
	readings := log.readings(start)
	if failure == nil && !log.reaches(stopped.Add(-f.every)) {
		failure = errors.New("its log is not growing")
	}
	if failure != nil {
		readings = append(readings, record.Reading{At: stopped.Sub(start).Seconds(), Failure: failure.Error()})
	}
	return readings
}

func (f *logFollower) origin() origin {
	return origin{source: "the total watts in " + filepath.Base(f.file), place: f.file}
}

func (f *logFollower) close(context.Context) error { return nil }

type sample struct {
	logged time.Time
	watts  record.Watts
}

// sampleLog puts a log's samples on our clock. No line is seen before it is written,
// so the one that was seen soonest after its own time best tells how the clocks differ.
type sampleLog struct {
	samples    []sample
	unfinished string
	// seen and logged are our time and the log's for that line.
	seen, logged time.Time
	// arrivals counts the times that newer lines came. One lot alone may be of any age.
	arrivals int
	newest   time.Time
}

func (l *sampleLog) ours(logged time.Time) time.Time { return l.seen.Add(logged.Sub(l.logged)) }

func (l *sampleLog) add(more piece, now time.Time) {
	if !more.follows {
		l.unfinished = ""
	}
	if more.text == "" {
		return
	}
	text, newest := l.unfinished+more.text, l.newest
	l.unfinished = ""
	for line := range strings.Lines(text) {
		whole := strings.HasSuffix(line, "\n")
		if !whole && len(line) < logTail {
			l.unfinished = line
		}
		logged, ok := toolout.PTDaemonTime(strings.TrimPrefix(line, "\ufeff"))
		if !ok {
			continue
		}
		if l.seen.IsZero() || now.Before(l.ours(logged)) {
			l.seen, l.logged = now, logged
		}
		if logged.After(l.newest) {
			l.newest = logged
		}
		if w, ok := toolout.PTDaemonWatts(line); ok && whole && finite(float64(w)) {
			l.samples = append(l.samples, sample{logged, w})
		}
	}
	if l.newest.After(newest) {
		l.arrivals++
	}
}

func (l *sampleLog) reaches(moment time.Time) bool {
	return l.arrivals > 1 && len(l.samples) > 0 && !l.ours(l.samples[len(l.samples)-1].logged).Before(moment)
}

func (l *sampleLog) readings(start time.Time) []record.Reading {
	var readings []record.Reading
	for _, s := range l.samples {
		if at := l.ours(s.logged).Sub(start); at >= 0 && l.arrivals > 1 {
			readings = append(readings, record.Reading{At: at.Seconds(), Watts: &s.watts})
		}
	}
	return readings
}
