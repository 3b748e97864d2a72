// Package iofilter is a chain of block I/O filters between a client and a file. Package nbd serves it.
package iofilter

import (
	"log/slog"

	"tilemark/internal/study"
)

// Filter is one link of a chain. Its methods are called concurrently, with any offset and length within the disk.
// It embeds the next link, and overrides what it has a use for.
type Filter interface {
	// Read fills all of p, or fails. Neither it nor Write keeps p.
	Read(p []byte, offset int64) error
	Write(p []byte, offset int64) error
	// Flush makes durable every write that returned before it was called.
	Flush() error
	// Close follows the last call, and closes the next link too.
	Close() error
}

// Settings is a pointer to a filter's keys in a study. They travel to nodes as JSON.
// One value serves all disks of its chain, so its unexported fields can hold what they share.
type Settings interface {
	// Attach puts the filter before the next link of a disk. If it fails, it leaves that open.
	Attach(disk Disk, next Filter) (Filter, error)
}

// kinds gives each filter's settings at their defaults.
var kinds = map[string]func() Settings{
	"null":   func() Settings { return &Null{} },
	"cache":  func() Settings { return &Cache{Mode: WriteThrough} },
	"mirror": func() Settings { return &Mirror{} },
	"shares": func() Settings { return &Shares{Threshold: defaultThreshold} },
	"delay":  func() Settings { return &Delay{Latency: defaultLatency, Parallel: defaultParallel} },
}

// checker is Settings with more to check than their tags say.
type checker interface{ check(study.Section) }

// Disk is what a filter is told of the disk that it serves.
type Disk struct {
	Name string
	Size int64
	// Folder is where a filter keeps its files, unless its settings say otherwise. Their names start with the disk's.
	Folder string
	// Temporary is true if the disk goes when we do, so that those files need no names.
	Temporary bool
	// New is true if it has just been made, and holds only zeroes.
	New bool
	// Direct asks for direct I/O on those files, where they allow it.
	Direct bool
	Log    *slog.Logger
	// Counts is where filters count. Several disks can have the same.
	Counts *Counts

	// path is that of its file, if it has come from a Source. made then lists what has been created for a new one.
	path string
	made *[]string
	// file is then the last link of its chain.
	file   *File
	device bool
	// owed and pair are what Chain.Attach has found of a write-back cache and of a mirror.
	owed notes
	pair *pair
}

// persistent reports whether a disk can be served again by a later start.
func (d Disk) persistent() bool { return !d.Temporary && d.file != nil }

// survey takes the fingerprint of a persistent disk's file.
func (d Disk) survey() (fingerprint, error) {
	if err := d.file.Flush(); err != nil {
		return fingerprint{}, err
	}
	return survey(d.file, d.Size)
}

// Null passes everything on. It shows what the chain itself costs.
type Null struct{}

// Attach implements Settings.
func (*Null) Attach(_ Disk, next Filter) (Filter, error) { return struct{ Filter }{next}, nil }
