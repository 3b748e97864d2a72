package study

import (
	"math"
	"reflect"
	"slices"

	"tilemark/internal/record"
)

// loadForms are the keys of "load" of which a study gives one.
var loadForms = []string{"users", "rate", "tiles", "find"}

const (
	maxLevels = 1000
	// tileParts is the number of steps in which load grows by one tile.
	tileParts = 5
)

func decodeLoad(s Section) Load {
	var given struct {
		Users Section     `study:"users"`
		Rate  Section     `study:"rate"`
		Tiles Section     `study:"tiles"`
		Find  record.Axis `study:"find,oneof=users|rate|tiles"`
		From  Section     `study:"from"`
		To    Section     `study:"to"`
	}
	before := len(s.doc.findings)
	s.Decode(&given)
	load := Load{At: s}
	forms := slices.DeleteFunc(s.Keys(), func(key string) bool { return !slices.Contains(loadForms, key) })
	if len(forms) == 0 && s.Exists() && len(s.doc.findings) == before {
		s.Faultf("load needs one of %s", series(loadForms, "or"))
	}
	for i, form := range forms {
		switch {
		case i > 0:
			s.Key(form).Faultf("load has both %q and %q; keep one", forms[0], form)
		case form != "find":
			load.Levels = decodeLevels(s.Key(form), record.Axis(form))
		case given.Find != "":
			load.Find = decodeFind(given.From, given.To, given.Find)
		}
	}
	for _, bound := range []Section{given.From, given.To} {
		if bound.Exists() && len(forms) > 0 && !slices.Contains(forms, "find") {
			bound.Faultf(`%s is only for a search; remove it, or use "find"`, bound)
		}
	}
	if s.Exists() && load.Levels == nil && load.Find == nil {
		// The fault is known, and a workload need not add that it has no load.
		s.silence()
	}
	return load
}

// decodeLevels returns nil unless every level is good.
func decodeLevels(s Section, axis record.Axis) []record.Load {
	if s.Len() == 0 || s.Len() > maxLevels {
		s.failf("%s needs a number, or a list of 1 to %d numbers", s, maxLevels)
		return nil
	}
	levels := make([]record.Load, s.Len())
	for i := range levels {
		levels[i] = axis.At(decodeAmount(s.Index(i), axis))
	}
	if slices.Contains(levels, record.Load{}) {
		return nil
	}
	return levels
}

func decodeFind(from, to Section, axis record.Axis) *Find {
	find := &Find{Axis: axis, From: decodeAmount(from, axis), To: decodeAmount(to, axis)}
	if find.To > 0 && find.To < find.From {
		to.Faultf("load.to must not be less than load.from")
	}
	return find
}

// decodeAmount returns 0 for an amount that is absent or bad.
func decodeAmount(s Section, axis record.Axis) float64 {
	var amount float64
	switch axis {
	case record.Users:
		var users int
		s.decode(reflect.ValueOf(&users).Elem(), rules{min: "1", max: "10_000_000"})
		amount = float64(users)
	case record.Rate:
		s.decode(reflect.ValueOf(&amount).Elem(), rules{min: "0.01", max: "100_000_000"})
	case record.Tiles:
		s.decode(reflect.ValueOf(&amount).Elem(), rules{min: "0.2", max: "10_000"})
		if amount != math.Round(amount*tileParts)/tileParts {
			s.failf("%s must be a multiple of 0.2, not %s", s, s.shown())
			return 0
		}
	}
	return amount
}
