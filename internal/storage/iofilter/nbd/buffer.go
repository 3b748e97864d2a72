package nbd

import (
	"math/bits"
	"sync"
)

// pools holds buffers by the power of two of their capacity.
// From 4 KiB up, Go puts those on page boundaries, as direct I/O needs.
var pools [bits.UintSize]sync.Pool

// Buffer returns a buffer of a size, which is not zeroed. Release takes it back.
func Buffer(size int) *[]byte {
	power := bits.Len(uint(max(size, 4096) - 1))
	b, reused := pools[power].Get().(*[]byte)
	if !reused {
		b = new(make([]byte, 1<<power))
	}
	*b = (*b)[:size]
	return b
}

// Release takes back a buffer, or nil.
func Release(b *[]byte) {
	if b != nil {
		pools[bits.Len(uint(cap(*b)-1))].Put(b)
	}
}
