package iofilter

import (
	"bytes"
	"hash/crc32"
	"slices"

	"tilemark/internal/storage/rawdisk"
)

const (
	// sectorSize is the unit that a device writes whole or not at all.
	sectorSize = 512
	// longestSample and mostSamples bound what is read to check a fingerprint.
	longestSample, mostSamples = 1 << 20, 64
	// A survey looks for data in so many stripes of a disk, and reads so many chunks of each at the most.
	surveyStripes, surveyChunks, surveyChunk = 16, 16, 256 << 10
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(p []byte) uint32 { return crc32.Checksum(p, castagnoli) }

// fingerprint identifies a disk or a replica by its content, so it holds for a copy, a device and an export alike.
// It samples the latest flushed writes, which a blank, another disk and an older copy all lack.
type fingerprint struct {
	// Blank is true if a survey found no data, and nothing has been written since.
	Blank bool `json:"blank"`
	// Samples has the oldest first.
	Samples []sample `json:"samples"`
}

// sample is a range, and what it holds.
type sample struct {
	Offset int64 `json:"at"`
	Length int   `json:"length"`
	// Sums has the checksum of the range. A sector has more while a crash could leave it with any of several writes.
	Sums []uint32 `json:"sums"`
	// Zero is true for a write of zeroes, which tells the disk from an older copy but not from a blank.
	Zero bool `json:"zero,omitempty"`
}

// hasData reports whether a blank would fail to match.
func (f fingerprint) hasData() bool {
	return slices.ContainsFunc(f.Samples, func(s sample) bool { return !s.Zero })
}

func (s sample) overlaps(p []byte, offset int64) bool {
	return s.Offset < offset+int64(len(p)) && offset < s.Offset+int64(s.Length)
}

// samplesOf returns a sample of some data as a whole, and one of its first sector that is not zero.
func samplesOf(p []byte, offset int64) []sample {
	p = p[:min(len(p), longestSample)]
	samples := []sample{{offset, len(p), []uint32{checksum(p)}, isZero(p)}}
	if samples[0].Zero {
		return samples
	}
	for at := int(-offset & (sectorSize - 1)); at+sectorSize <= len(p) && len(p) > sectorSize; at += sectorSize {
		if sector := p[at : at+sectorSize]; !isZero(sector) {
			return append(samples, sample{offset + int64(at), sectorSize, []uint32{checksum(sector)}, false})
		}
	}
	return samples
}

var zeroes [Block]byte

func isZero(p []byte) bool {
	for block := range slices.Chunk(p, Block) {
		if !bytes.Equal(block, zeroes[:len(block)]) {
			return false
		}
	}
	return true
}

// survey takes the fingerprint of a disk whose latest writes are not known.
func survey(disk Filter, size int64) (fingerprint, error) {
	var found fingerprint
	stripe := (size/surveyStripes/surveyChunk + 1) * surveyChunk
	chunk := make([]byte, min(size, surveyChunk))
	for from := int64(0); from < size; from += stripe {
		samples, err := firstData(disk, span{from, min(size, from+stripe)}, chunk)
		if err != nil {
			return found, err
		}
		found.Samples = append(found.Samples, samples...)
	}
	found.Blank = len(found.Samples) == 0
	return found, nil
}

// firstData samples the first data in a stripe. It skips a file's holes.
func firstData(disk Filter, stripe span, chunk []byte) ([]sample, error) {
	offset := stripe.first
	for range surveyChunks {
		more := true
		if file, ok := disk.(*File); ok {
			offset, more = rawdisk.NextData(file.file, offset)
		}
		if !more || offset >= stripe.end {
			break
		}
		p := chunk[:min(int64(len(chunk)), stripe.end-offset)]
		if err := disk.Read(p, offset); err != nil {
			return nil, err
		}
		if !isZero(p) {
			return samplesOf(p, offset), nil
		}
		offset += int64(len(p))
	}
	return nil, nil
}

// matches reports whether a disk holds what the fingerprint says.
func (f fingerprint) matches(disk Filter, size int64) (bool, error) {
	if f.Blank {
		found, err := survey(disk, size)
		return found.Blank, err
	}
	for _, s := range f.Samples {
		if s.Offset < 0 || s.Length <= 0 || s.Length > longestSample || s.Offset > size-int64(s.Length) {
			return false, nil
		}
		p := make([]byte, s.Length)
		if err := disk.Read(p, s.Offset); err != nil {
			return false, err
		}
		if !slices.Contains(s.Sums, checksum(p)) {
			return false, nil
		}
	}
	return true, nil
}

// proves is like matches, but is false for a fingerprint without data, which many disks would match.
func (f fingerprint) proves(disk Filter, size int64) (bool, error) {
	if !f.hasData() {
		return false, nil
	}
	return f.matches(disk, size)
}
