// Package datagen makes the applications' stored data from a seed: numbers,
// names, text and images that neither compress nor deduplicate away.
package datagen

import (
	"crypto/sha256"
	"encoding/binary"
	"math/rand/v2"
)

// Stream is a repeatable source of data. It is not safe for concurrent use.
type Stream struct{ *rand.Rand }

// New returns the stream for a purpose and some keys, such as "items" and the number of a block.
// Streams that differ in any argument are independent, so each part of the data can be made alone.
func New(seed uint64, purpose string, keys ...int) Stream {
	name := binary.LittleEndian.AppendUint64(nil, seed)
	name = append(append(name, purpose...), 0)
	for _, key := range keys {
		name = binary.LittleEndian.AppendUint64(name, uint64(key))
	}
	sum := sha256.Sum256(name)
	return Stream{rand.New(rand.NewPCG(binary.LittleEndian.Uint64(sum[:]), binary.LittleEndian.Uint64(sum[8:])))}
}

// Between draws a whole number from low to high, both included.
func (s Stream) Between(low, high int) int { return low + s.IntN(high-low+1) }

// Around draws a whole number within a tenth of mean.
func (s Stream) Around(mean int) int { return s.Between(mean-mean/10, mean+mean/10) }

// Bytes draws n bytes.
func (s Stream) Bytes(n int) []byte {
	b := make([]byte, 0, n+7)
	for len(b) < n {
		b = binary.LittleEndian.AppendUint64(b, s.Uint64())
	}
	return b[:n]
}

// Pick draws one of the choices.
func Pick[T any](s Stream, choices []T) T { return choices[s.IntN(len(choices))] }

// Deck deals the numbers below some n in rounds, each round in a new order.
// It spreads rows over their owners at random, and yet leaves none out.
type Deck struct {
	stream Stream
	cards  []int
	dealt  int
}

// Deck returns a deck of n cards.
func (s Stream) Deck(n int) *Deck { return &Deck{stream: s, cards: s.Perm(n)} }

// Deal returns the next number.
func (d *Deck) Deal() int {
	if d.dealt == len(d.cards) {
		d.stream.Shuffle(len(d.cards), func(i, j int) { d.cards[i], d.cards[j] = d.cards[j], d.cards[i] })
		d.dealt = 0
	}
	d.dealt++
	return d.cards[d.dealt-1]
}
