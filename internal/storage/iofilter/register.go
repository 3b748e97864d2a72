package iofilter

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// registerHalf has room for two fingerprints.
const registerHalf, registerSize = 24 << 10, 2 * registerHalf

var errNoValue = errors.New("its fingerprints are missing or damaged")

// register keeps a value in part of a file, such that a crash leaves the old one or the new.
// It writes to its two halves in turn. Each is a line with a checksum, a version and JSON.
type register[T any] struct {
	file    Filter
	start   int64
	version int64
}

func (r *register[T]) load() (value T, err error) {
	content := make([]byte, registerSize)
	if err := r.file.Read(content, r.start); err != nil {
		return value, err
	}
	var latest []byte
	for _, half := range [][]byte{content[:registerHalf], content[registerHalf:]} {
		line, _, _ := bytes.Cut(half, []byte("\n"))
		_, checked, _ := bytes.Cut(line, []byte(" "))
		var sum uint32
		var version int64
		_, err := fmt.Sscanf(string(line), "%x %d", &sum, &version)
		if err == nil && sum == checksum(checked) && (latest == nil || version > r.version) {
			r.version = version
			_, latest, _ = bytes.Cut(checked, []byte(" "))
		}
	}
	if json.Unmarshal(latest, &value) != nil {
		return value, errNoValue
	}
	return value, nil
}

func (r *register[T]) store(value T) error {
	version := r.version + 1
	half, err := encodeHalf(version, value)
	if err != nil {
		return err
	}
	if err := r.file.Write(half, r.start+version%2*registerHalf); err != nil {
		return err
	}
	if err := r.file.Flush(); err != nil {
		return err
	}
	r.version = version
	return nil
}

// encodeHalf returns whole blocks.
func encodeHalf[T any](version int64, value T) ([]byte, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	checked := fmt.Appendf(nil, "%d %s", version, text)
	line := fmt.Appendf(nil, "%08x %s\n", checksum(checked), checked)
	if len(line) > registerHalf {
		return nil, fmt.Errorf("a record of %d bytes does not fit in its register", len(line))
	}
	return append(line, zeroes[:-len(line)&(Block-1)]...), nil
}

// newRegister returns the content of a register that holds a value, at version 0.
func newRegister[T any](value T) ([]byte, error) {
	half, err := encodeHalf(0, value)
	return append(half, make([]byte, registerSize-len(half))...), err
}
