package app

import (
	"slices"

	"github.com/emersion/go-imap/v2"
)

// flags is a set of IMAP's system flags. Keywords are not kept.
type flags uint8

// These are the first bits in the order of flagNames.
const (
	seen flags = 1 << iota
	deleted
)

var flagNames = []imap.Flag{imap.FlagSeen, imap.FlagDeleted, imap.FlagAnswered, imap.FlagFlagged, imap.FlagDraft}

func flagsOf(names ...imap.Flag) (set flags) {
	for _, name := range names {
		if bit := slices.Index(flagNames, name); bit >= 0 {
			set |= 1 << bit
		}
	}
	return set
}

func (f flags) has(some flags) bool { return f&some != 0 }

func (f flags) names() (names []imap.Flag) {
	for bit, name := range flagNames {
		if f.has(1 << bit) {
			names = append(names, name)
		}
	}
	return names
}

// flagChange takes some flags away, and then adds some.
type flagChange struct{ remove, add flags }

func (c flagChange) apply(f flags) flags { return f&^c.remove | c.add }
