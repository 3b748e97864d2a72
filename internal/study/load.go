package study

import (
	"math"
	"reflect"
	"slices"
	"time"

	"tilemark/internal/record"
)

// loadForms are the keys of "load" of which a study gives one.
var loadForms = []string{"users", "rate", "tiles", "find", "path"}

const maxLevels = 1000

func decodeLoad(s Section) Load {
	var given struct {
		Users Section     `study:"users"`
		Rate  Section     `study:"rate"`
		Tiles Section     `study:"tiles"`
		Find  record.Axis `study:"find,oneof=users|rate|tiles"`
		Path  Section     `study:"path"`
		From  Section     `study:"from"`
		To    Section     `study:"to"`
		Curve Section     `study:"curve"`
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
		case form == "path":
			load.Path = decodePath(given.Path)
		case form != "find":
			load.Levels = decodeLevels(s.Key(form), record.Axis(form))
		case given.Find != "":
			load.Find = decodeFind(given.From, given.To, given.Find)
			load.Curve = decodeCurve(given.Curve)
		}
	}
	for _, bound := range []Section{given.From, given.To, given.Curve} {
		if bound.Exists() && len(forms) > 0 && !slices.Contains(forms, "find") {
			bound.Faultf(`%s is only for a search; remove it, or use "find"`, bound)
		}
	}
	if s.Exists() && load.Levels == nil && load.Find == nil && load.Path == nil {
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

func decodeCurve(s Section) (shares []Percent) {
	if s.Exists() && (s.Len() == 0 || s.Len() > maxLevels) {
		s.failf("%s needs a list of shares of the maximum, such as [100%%, 50%%, 10%%]", s)
		return nil
	}
	for i := range s.Len() {
		var share Percent
		s.Index(i).decode(reflect.ValueOf(&share).Elem(), rules{min: "1%", max: "100%"})
		shares = append(shares, share)
	}
	return shares
}

// decodePath returns nil unless every leg is good.
func decodePath(s Section) record.Path {
	if s.Len() == 0 || s.Len() > maxLevels || s.is(scalar) {
		s.failf("%s needs a list of 1 to %d legs, such as [{users: 100, for: 1m}]", s, maxLevels)
		return nil
	}
	before := len(s.doc.findings)
	path := make(record.Path, s.Len())
	for i := range path {
		var leg struct {
			Users Section       `study:"users"`
			Rate  Section       `study:"rate"`
			For   time.Duration `study:"for,required,min=1s,max=24h"`
		}
		s.Index(i).Decode(&leg)
		axis, amount := record.Users, leg.Users
		if leg.Rate.Exists() {
			axis, amount = record.Rate, leg.Rate
		}
		path[i] = record.Leg{Load: axis.At(decodeAmount(amount, axis)), For: leg.For}
		switch {
		case leg.Users.Exists() == leg.Rate.Exists():
			s.Index(i).Faultf(`%s needs one of "users" and "rate"`, s.Index(i))
		case path[0].Amount() > 0 && axis != path[0].Axis():
			amount.Faultf("the legs of a path must all give %s, as the first does", path[0].Axis())
		}
	}
	if path.Length() > 30*24*time.Hour {
		s.Faultf("%s must take at most 30 days", s)
	}
	hasBadLeg := slices.ContainsFunc(path, func(leg record.Leg) bool { return leg.Amount() == 0 })
	if len(s.doc.findings) > before || hasBadLeg {
		return nil
	}
	return path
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
		if amount != math.Round(amount*record.TileParts)/record.TileParts {
			s.failf("%s must be a multiple of 0.2, not %s", s, s.shown())
			return 0
		}
	}
	return amount
}
