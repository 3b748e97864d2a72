package iofilter

import (
	"bytes"
	"os"
	"testing"
)

func TestTheManualsFilterWorks(t *testing.T) {
	example, err := os.ReadFile("example_test.go")
	must(t, err)
	manual, err := os.ReadFile("../../../docs/filters.md")
	must(t, err)
	if !bytes.Contains(manual, []byte("```go\n"+string(example)+"```")) || bytes.Count(example, []byte("\n")) > 30 {
		t.Error("the manual must show example_test.go, in at most 30 lines")
	}
	chain, err := decodeChain("[{kind: guard, sectors: 2}]")
	must(t, err)
	backing := newMemory(make([]byte, 2048), &fuse{})
	f, err := chain.Attach(testDisk(2048), backing)
	must(t, err)
	if f.Write([]byte{1}, 1023) == nil || f.Write([]byte{2}, 1024) != nil || !bytes.Equal(backing.data[1023:1025], []byte{0, 2}) {
		t.Error("it does not guard two sectors")
	}
}
