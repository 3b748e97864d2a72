package pattern

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"tilemark/internal/node"
)

// fioJob is a section of a job file, after the global ones above it.
type fioJob struct {
	name    string
	options []fioOption
}

type fioOption struct {
	line       int
	key, value string
}

var fioAliases = map[string]string{
	"readwrite": "rw", "blocksize": "bs", "ba": "blockalign", "wait_for_previous": "stonewall",
	"blocksize_range": "bsrange", "timeout": "runtime",
}

var fioSection = regexp.MustCompile(`^\[(.+)\]$`)

func parseFio(text string) (jobs []fioJob, _ error) {
	var global []fioOption
	current := &global
	for i, line := range strings.Split(text, "\n") {
		if comment := strings.IndexAny(line, ";#"); comment >= 0 {
			line = line[:comment]
		}
		line = strings.TrimSpace(line)
		section := fioSection.FindStringSubmatch(line)
		switch {
		case line == "":
		case section != nil && strings.EqualFold(strings.TrimSpace(section[1]), "global"):
			current = &global
		case section != nil:
			jobs = append(jobs, fioJob{strings.TrimSpace(section[1]), slices.Clone(global)})
			current = &jobs[len(jobs)-1].options
		case strings.HasPrefix(line, "["):
			return nil, fmt.Errorf("line %d: a section's name lacks its closing bracket", i+1)
		case strings.HasPrefix(line, "include "):
			return nil, fmt.Errorf("line %d: included files are not read; paste its options in", i+1)
		default:
			key, value, _ := strings.Cut(line, "=")
			key = strings.ToLower(strings.TrimSpace(key))
			if fioAliases[key] != "" {
				key = fioAliases[key]
			}
			*current = append(*current, fioOption{i + 1, key, strings.TrimSpace(value)})
		}
		if len(jobs) > mostPatterns*MostStreams/10 || len(*current) > 1000 {
			return nil, fmt.Errorf("line %d: there are too many jobs or options", i+1)
		}
	}
	return jobs, nil
}

// last returns the last occurrence of an option, which is the one that fio obeys.
func (j fioJob) last(key string) (o fioOption, found bool) {
	for _, o := range slices.Backward(j.options) {
		if o.key == key {
			return o, true
		}
	}
	return o, false
}

func (o fioOption) bad(wanted string) error {
	return fmt.Errorf("line %d: %s must be %s, and not %q", o.line, o.key, wanted, o.value)
}

func (o fioOption) number(text string, lowest, highest int) (int, error) {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || n < lowest || n > highest {
		return 0, o.bad(fmt.Sprintf("a whole number from %d to %d", lowest, highest))
	}
	return n, nil
}

var fioSize = regexp.MustCompile(`^(\d{1,15})\s*(?:([kmgt])(i?))?b?$`)

// size follows fio, in which 4k and 4KB are 4,096 bytes and 4KiB is 4,000, unless kb_base is 1000, which swaps them.
func (j fioJob) size(text string) (node.Bytes, bool) {
	match := fioSize.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if match == nil {
		return 0, false
	}
	n, _ := strconv.ParseFloat(match[1], 64) // it is digits
	base, _ := j.last("kb_base")
	factor := 1000.0
	if (match[3] == "") != (base.value == "1000") {
		factor = 1024
	}
	for range strings.Index(" kmgt", match[2]) {
		n *= factor
	}
	return node.Bytes(n), n < 1<<50
}

// bySide splits a value for reads and writes. One that is empty is left at its default.
func bySide(value string) [2]string {
	parts := strings.Split(value, ",")
	return [2]string{parts[0], parts[min(1, len(parts)-1)]}
}
