package platform

import (
	"cmp"
	"os"

	"tilemark/internal/storage/rawdisk"
)

// ScratchFolder returns where data goes if the study names no place: the first of $TMPDIR, /var/tmp
// and the home folder that is not held in memory. If all are, it returns the first, and false.
func ScratchFolder() (path string, onDisk bool) {
	home, _ := os.UserHomeDir() // without one, it is no candidate
	return firstOnDisk(rawdisk.InMemory, os.Getenv("TMPDIR"), "/var/tmp", home)
}

func firstOnDisk(inMemory func(string) bool, candidates ...string) (path string, onDisk bool) {
	for _, candidate := range candidates {
		if candidate != "" && !inMemory(candidate) {
			return candidate, true
		}
	}
	return cmp.Or(candidates...), false
}
