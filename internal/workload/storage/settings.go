package storage

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"tilemark/internal/node"
	"tilemark/internal/storage/iofilter"
	"tilemark/internal/storage/rawdisk"
	"tilemark/internal/study"
	"tilemark/internal/support/textfile"
	"tilemark/internal/workload/storage/pattern"
)

// Settings is the study's "workload" section. What is zero is left to the profile.
type Settings struct {
	Profile     string        `study:"profile,oneof=datacenter|max-iops|throughput|database|skewed"`
	ProfileFile study.Section `study:"profile_file" json:"-"`
	Encoding    string        `study:"encoding" json:"-"`
	// Each of these three is swept.
	Workers     []int        `study:"workers,min=1,max=10_000"`
	Outstanding []int        `study:"outstanding,min=1,max=4096"`
	BlockSize   []node.Bytes `study:"block_size"`

	Read     *study.Percent `study:"read,max=100%"`
	Random   *study.Percent `study:"random,max=100%"`
	FileSize node.Bytes     `study:"file_size,min=8MiB,max=64TiB"`
	Limit    study.Limits   `study:"limit"`
	// Target holds folders or devices in the nodes, which the workers take in turn.
	Target      []string       `study:"target"`
	DestroyData []string       `study:"destroy_data"`
	Filters     iofilter.Chain `study:"filters"`
	MaxWarmup   *time.Duration `study:"max_warmup,max=7d"`
	// Deadline replaces each job's own.
	Deadline time.Duration `study:"deadline,min=1s,max=7d"`

	// Patterns are the profile's or the file's, and Notes say what of that is not honoured.
	Patterns []pattern.Pattern
	Notes    []string `json:"-"`
}

const mostJobs = 1000

// Configure implements workload.Batch.
func (s *Settings) Configure(section study.Section) {
	section.Decode(s)
	s.Workers = sortedUnique(s.Workers)
	s.Outstanding = sortedUnique(s.Outstanding)
	s.BlockSize = sortedUnique(s.BlockSize)
	if len(s.Workers) == 0 || s.Workers[0] == 0 {
		section.Key("workers").Faultf("workload.workers needs a number, or a list of them")
		s.Workers = []int{1}
	}
	for _, size := range s.BlockSize {
		if err := pattern.CheckBlock(size); err != nil {
			section.Key("block_size").Faultf("%v; 4k and 4KiB are 4,096 bytes", err)
		}
	}
	s.Patterns = []pattern.Pattern{pattern.Builtin(cmp.Or(s.Profile, "datacenter"))}
	encoding := section.Key("encoding").Encoding(s.ProfileFile)
	if path, given := s.ProfileFile.Path(); given {
		s.load(section, path, encoding)
	}
	for i, p := range s.Patterns {
		s.Patterns[i] = atPoint(p, only(s.BlockSize), only(s.Outstanding)).Changed(s.applyShares)
	}
	if n := len(s.Patterns) * len(s.Workers) * max(1, len(s.Outstanding)) * max(1, len(s.BlockSize)); n > mostJobs {
		section.Faultf("the sweep has %d points, and the most is %d", n, mostJobs)
		s.Outstanding, s.BlockSize = nil, nil
	}
	s.checkSize(section)
	s.checkTargets(section)
	if err := s.Filters.CheckDisks(s.names()); err != nil {
		section.Key("filters").Faultf("%v", err)
	}
}

func sortedUnique[T cmp.Ordered](values []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}

// only returns a list's value if it has just one.
func only[T any](values []T) (value T) {
	if len(values) == 1 {
		return values[0]
	}
	return value
}

func (s *Settings) applyShares(stream *pattern.Stream) {
	if s.Read != nil {
		stream.Read = int(math.Round(100 * float64(*s.Read)))
	}
	if s.Random != nil {
		stream.Reads.Random = int(math.Round(100 * float64(*s.Random)))
		stream.Writes.Random = stream.Reads.Random
	}
}

func (s *Settings) load(section study.Section, path string, encoding textfile.Encoding) {
	if s.Profile != "" {
		s.ProfileFile.Faultf("profile_file stands in for a profile; remove one of the two")
	}
	file, err := pattern.Load(path, encoding)
	if err != nil {
		s.ProfileFile.Faultf("%s cannot be used: %v", path, err)
		return
	}
	for _, key := range []string{"outstanding", "block_size", "read", "random", "file_size"} {
		if section.Key(key).Exists() && (key != "file_size" || file.Size > 0) {
			file.Unhonoured = append(file.Unhonoured, fmt.Sprintf("workload.%s replaces its own", key))
		}
	}
	s.Patterns = file.Patterns
	if s.FileSize == 0 && file.Size > 0 {
		s.FileSize = max(8*node.MiB, file.Size/node.MiB*node.MiB)
		if s.FileSize != file.Size {
			file.Unhonoured = append(file.Unhonoured, fmt.Sprint("its size is rounded to ", s.FileSize))
		}
	}
	if len(s.Outstanding) == 0 {
		s.Outstanding = file.Outstanding
	}
	if len(file.Unhonoured) > 0 {
		unhonoured := strings.Join(file.Unhonoured, "; ")
		s.Notes = []string{fmt.Sprintf("Not all of %s is honoured: %s.", filepath.Base(path), unhonoured)}
	}
}

// checkSize refuses data that is too small for its blocks. It assumes the quick profile, whose default is smaller.
func (s *Settings) checkSize(section study.Section) {
	for _, t := range s.tests() {
		for i, part := range parts(t.Pattern, s.size("")) {
			if largest := t.Streams[i].Largest(); part.size < 4*largest {
				section.Key("file_size").Faultf("a job of %q would have only %v for its blocks of %v; "+
					"raise workload.file_size", t.Name, part.size, largest)
				return
			}
		}
	}
}

// checkTargets refuses what it can before anything is created. Each node looks again for itself.
func (s *Settings) checkTargets(section study.Section) {
	for i, target := range s.Target {
		at := section.Key("target").Index(i)
		underDev := strings.HasPrefix(target, "/dev/") && !strings.HasPrefix(target, "/dev/shm")
		switch info, err := os.Stat(target); {
		case err == nil && info.Mode().IsRegular():
			at.Faultf("%v", rawdisk.Foreign(target))
		case !filepath.IsAbs(target):
			at.Faultf("a target is a folder or a device in the worker's node, "+
				"so it needs its full name, and not %q", target)
		case err == nil && rawdisk.IsDevice(info) || err != nil && underDev:
			if err := rawdisk.Permitted(target, s.DestroyData); err != nil {
				at.Faultf("%v", err)
			}
		}
	}
	for i, named := range s.DestroyData {
		if rawdisk.Permitted(named, s.Target) != nil {
			section.Key("destroy_data").Index(i).Faultf(
				"destroy_data must name a device that is a target, which %q is not", named)
		}
	}
}
