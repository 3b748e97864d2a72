//go:build linux

package local

import (
	"os"
	"slices"
	"strconv"
	"strings"
)

// readText returns the content of one of the kernel's files, or nothing if it cannot be read.
func readText(path string) string {
	text, _ := os.ReadFile(path)
	return strings.TrimSpace(string(text))
}

// readNumber reads a file that holds one number.
func readNumber(path string) (int64, bool) {
	number, err := strconv.ParseInt(readText(path), 10, 64)
	return number, err == nil
}

// field returns the number after a key in lines such as "oom_kill 1" or "MemTotal: 512 kB", or else 0.
func field(text, key string) int64 {
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) >= 2 && words[0] == key {
			number, _ := strconv.ParseInt(words[1], 10, 64)
			if len(words) > 2 && words[2] == "kB" {
				number <<= 10
			}
			return number
		}
	}
	return 0
}

// lists reports whether a word is among those in a file.
func lists(path, word string) bool { return slices.Contains(strings.Fields(readText(path)), word) }
