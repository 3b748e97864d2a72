package pattern

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"

	"tilemark/internal/node"
	"tilemark/internal/support/textfile"
)

// File is what another tool's file asks for.
type File struct {
	// Patterns run one after another.
	Patterns []Pattern
	// Size is each worker's data, and Outstanding a sweep. Either is zero if the file does not say.
	Size        node.Bytes
	Outstanding []int
	// Unhonoured has a phrase for each thing in it that is not done as it says.
	Unhonoured []string
}

const (
	largestFile  = 4 * textfile.MiB
	mostPatterns = 100
)

var (
	iometerMark = regexp.MustCompile(`(?im)^[ \t"]*'(ACCESS SPECIFICATIONS|TEST SETUP|MANAGER LIST)`)
	fioMark     = regexp.MustCompile(`(?m)^\s*\[.+\]`)
)

// Load reads an Iometer .icf file or a fio job file, whatever its name.
func Load(path string, encoding textfile.Encoding) (File, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return File{}, errors.New("it is not a file")
	}
	data, err := textfile.ReadFile(path, largestFile)
	if err != nil {
		return File{}, errors.Unwrap(err) // The caller names the file.
	}
	return parse(data, encoding)
}

// Parse is Load for a file's content, in UTF-8 or UTF-16.
func Parse(data []byte) (File, error) { return parse(data, textfile.Encoding{}) }

func parse(data []byte, encoding textfile.Encoding) (f File, _ error) {
	text, err := encoding.Decode(data)
	switch {
	case err != nil:
	case iometerMark.MatchString(text):
		err = f.readIometer(text)
	case fioMark.MatchString(text):
		err = f.readFio(text)
	default:
		err = errors.New("it is neither an Iometer .icf file nor a fio job file")
	}
	if err = cmp.Or(err, f.check()); err != nil {
		return File{}, err
	}
	return f, nil
}

// check refuses a file that asks for nothing or for too much, and makes the patterns' names unique.
func (f *File) check() error {
	if len(f.Patterns) == 0 {
		reasons := append([]string{"it asks for no disk I/O that can be done"}, f.Unhonoured...)
		return errors.New(strings.Join(reasons, "; "))
	} else if len(f.Patterns) > mostPatterns {
		return fmt.Errorf("it has %d tests, and the most is %d", len(f.Patterns), mostPatterns)
	}
	for i := range f.Patterns {
		p := &f.Patterns[i]
		if len(p.Streams) > MostStreams {
			return fmt.Errorf("%q runs %d jobs at once, and the most is %d", p.Name, len(p.Streams), MostStreams)
		}
		sameName := func(other Pattern) bool { return other.Name == p.Name }
		for p.Name == "" || slices.ContainsFunc(f.Patterns[:i], sameName) {
			p.Name = strings.TrimSpace(fmt.Sprintf("%s #%d", p.Name, i+1))
		}
	}
	return nil
}

func (f *File) unhonoured(format string, args ...any) {
	if phrase := fmt.Sprintf(format, args...); !slices.Contains(f.Unhonoured, phrase) {
		f.Unhonoured = append(f.Unhonoured, phrase)
	}
}

// wholeShares rounds weights to per cents that add up to 100. exact is false if that changed any.
func wholeShares(sizes []node.Bytes, weights []float64) (shares []Size, exact bool) {
	merged, sum := map[node.Bytes]float64{}, 0.0
	for i, size := range sizes {
		merged[size] += weights[i]
		sum += weights[i]
	}
	exact = true
	var running float64
	var given int
	for _, size := range slices.Compact(slices.Sorted(slices.Values(sizes))) {
		wanted := 100 * merged[size] / sum
		running += wanted
		share := int(math.Round(running)) - given
		given += share
		exact = exact && math.Abs(float64(share)-wanted) < 1e-6
		if share > 0 {
			shares = append(shares, Size{size, share})
		}
	}
	return shares, exact
}
