//go:build accept

package accept

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"tilemark/internal/storage/iofilter/nbd"
)

const (
	killedSector, killedSectors = 512, 8192
	// Each writer owns every fourth stripe of sectors. Stripes straddle the cache's pages.
	killedWriters, killedStripe = 4, 24
)

// versions says which each sector may hold: from the last that was flushed to the last that was sent.
type versions struct{ flushed, sent [killedSectors]uint32 }

func sectorAt(sector int, version uint32) []byte {
	if version == 0 {
		return make([]byte, killedSector)
	}
	return bytes.Repeat(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, version), uint32(sector)), killedSector/8)
}

// writeUntilKilled signals each flush.
func (v *versions) writeUntilKilled(client *nbd.Client, writer int, random *rand.Rand, flushes chan<- bool) {
	var written []int
	for {
		first := (random.IntN(killedSectors/killedStripe/killedWriters)*killedWriters + writer) * killedStripe
		skip := random.IntN(killedStripe)
		var data []byte
		for sector := first + skip; sector < first+killedStripe; sector++ {
			v.sent[sector]++
			data, written = append(data, sectorAt(sector, v.sent[sector])...), append(written, sector)
		}
		if client.Write(data, int64(first+skip)*killedSector) != nil {
			return
		}
		if random.IntN(4) > 0 {
			continue
		} else if client.Flush() != nil {
			return
		}
		for _, sector := range written {
			v.flushed[sector] = v.sent[sector]
		}
		written = nil
		select {
		case flushes <- true:
		default:
		}
	}
}

func (v *versions) check(disk []byte) error {
	if len(disk) != killedSectors*killedSector {
		return fmt.Errorf("it has %d bytes", len(disk))
	}
	for sector := range killedSectors {
		found := disk[sector*killedSector:][:killedSector]
		if version := binary.BigEndian.Uint32(found); version < v.flushed[sector] || version > v.sent[sector] || !bytes.Equal(found, sectorAt(sector, version)) {
			return fmt.Errorf("sector %d starts with %x, and should be whole, at a version from %d to %d", sector, found[:8], v.flushed[sector], v.sent[sector])
		}
	}
	return nil
}

// killUnderWrites does so a random time after a few flushes.
func (v *versions) killUnderWrites(s *filterServer, round int) {
	s.t.Helper()
	var writers sync.WaitGroup
	defer writers.Wait()
	defer s.kill()
	flushes, random := make(chan bool, 1), rand.New(rand.NewPCG(uint64(round), killedWriters))
	for writer := range killedWriters {
		client := s.dial()
		writers.Go(func() {
			defer client.Close()
			v.writeUntilKilled(client, writer, rand.New(rand.NewPCG(uint64(round), uint64(writer))), flushes)
		})
	}
	for range 1 + random.IntN(5) {
		select {
		case <-flushes:
		case <-time.After(time.Minute):
			s.t.Fatalf("round %d: no flush succeeds", round)
		}
	}
	time.Sleep(time.Duration(random.IntN(5000)) * time.Microsecond)
}

func TestFiltersKilled200Times(t *testing.T) {
	command := []string{build(t)}
	for name, args := range map[string]string{
		"cache":  "--size 4MiB --chain cache --set cache.mode=write-back --set cache.size=1MiB",
		"mirror": "--size 4MiB --chain mirror",
	} {
		t.Run(name, func(t *testing.T) { killFilter(t, command, name, args) })
	}
}

func killFilter(t *testing.T, command []string, name, args string) {
	const rounds = 200
	dir, v, onlyCached, differed := filterFolder(t), &versions{}, 0, 0
	file := func(name string) []byte {
		content, _ := os.ReadFile(filepath.Join(dir, name)) // check refuses an empty one
		return content
	}
	s := startFilter(t, dir, command, args)
	for round := range rounds {
		v.killUnderWrites(s, round)
		if v.check(file("disk")) != nil {
			onlyCached++
		}
		if name == "mirror" {
			if err := v.check(file("disk.mirror")); err != nil {
				t.Fatalf("round %d, the replica: %v", round, err)
			} else if !bytes.Equal(file("disk"), file("disk.mirror")) {
				differed++
			} else if round%20 == 0 { // few kills fall between the two writes, so some rounds are given a difference
				if err := os.Truncate(filepath.Join(dir, "disk.mirror"), 0); err != nil {
					t.Fatal(err)
				}
			}
		}
		s = startFilter(t, dir, command, args)
		client, disk := s.dial(), make([]byte, killedSectors*killedSector)
		if err := client.Read(disk, 0); err != nil {
			t.Fatal(err)
		} else if err := v.check(disk); err != nil {
			t.Fatalf("round %d: %v", round, err)
		}
		if client.Close(); name == "mirror" {
			eventually(t, "the replica equals the disk", func() bool { return bytes.Equal(disk, file("disk.mirror")) })
		}
	}
	s.interrupt(130)
	if err := v.check(file("disk")); err != nil {
		t.Errorf("the file in the end: %v", err)
	}
	t.Logf("of %d kills, %d left flushed data only in the cache, and %d left the replica different", rounds, onlyCached, differed)
	if name == "cache" && onlyCached < rounds/2 {
		t.Error("too few kills left anything to recover")
	}
}
