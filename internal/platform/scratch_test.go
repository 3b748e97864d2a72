package platform

import (
	"strings"
	"testing"
)

func TestTheDefaultScratchFolderIsOnADisk(t *testing.T) {
	inMemory := func(path string) bool { return strings.HasPrefix(path, "/ram") }
	for _, c := range []struct {
		candidates []string
		want       string
		onDisk     bool
	}{
		{[]string{"/disk/tmp", "/var/tmp"}, "/disk/tmp", true},
		{[]string{"", "/var/tmp"}, "/var/tmp", true},
		{[]string{"/ram/tmp", "/ram/var", "/home/a"}, "/home/a", true},
		{[]string{"", "/ram/var", "/ram/home"}, "/ram/var", false},
	} {
		if got, onDisk := firstOnDisk(inMemory, c.candidates...); got != c.want || onDisk != c.onDisk {
			t.Errorf("%q give %s, %v", c.candidates, got, onDisk)
		}
	}
}
