package tile

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/study"
	"tilemark/internal/workload"
	"tilemark/internal/workload/kit/stack"
)

// This file has the tiles whose parts a study chooses.

const mostParts = 20

// partName is also fit to be part of a database's name.
var partName = regexp.MustCompile(`^[a-z][a-z0-9]{0,15}$`)

func (s *Settings) configureOwn(section study.Section) {
	list := section.Key("parts")
	for _, key := range []string{"stack", "size"} {
		if at := section.Key(key); at.Exists() {
			at.Faultf(`%s is for the standard tile; with "parts", each has its own "stack" and "users"`, at)
		}
	}
	section.Reserve("stack", "size")
	section.Decode(&struct {
		Parts []study.Section `study:"parts,required"`
	}{})
	if list.Len() > mostParts {
		list.Faultf("%s can have at most %d entries", list, mostParts)
		return
	}
	own := []part{}
	for i := range list.Len() {
		if p, ok := s.decodePart(list.Index(i)); ok {
			checkApart(list.Index(i), p, own)
			own = append(own, p)
		}
	}
	if len(own) == list.Len() && !slices.ContainsFunc(own, func(p part) bool { return p.users > 0 }) {
		list.Faultf("%s needs a part that has users", list)
	}
	s.own = own
}

// decodePart reads a workload's section, with two more keys. A part of the standard tile has its defaults from there.
func (s *Settings) decodePart(at study.Section) (part, bool) {
	choice := at.ChoiceLike("mail")
	var names []string
	var p part
	for _, kind := range s.kinds {
		names = append(names, kind.Name)
		if kind.Name == choice.Kind {
			p.settings, _ = kind.New().(workload.Workload)
		}
	}
	if p.settings == nil {
		at.Key("kind").Faultf("a tile cannot have a part of the kind %q%s",
			choice.Kind, study.Suggest(choice.Kind, names))
		return p, false
	}
	p.name, p.kind = choice.Kind, choice.Kind
	at.Reserve("name", "users")
	p.settings.Configure(at)
	d := p.settings.Describe()
	standard := (&Settings{Stack: stack.Kind(d.Stack)}).parts()
	if i := slices.IndexFunc(standard, func(other part) bool { return other.kind == p.kind }); i >= 0 {
		p.users, p.memory = standard[i].users, standard[i].memory
	}
	at.Key("name").Decode(&p.name)
	at.Key("users").Decode(&p.users)
	p.name = strings.ToLower(p.name)
	span, hasUsers := d.Axes[record.Users]
	switch fewest := int(span.Lowest) * record.TileParts; {
	case !partName.MatchString(p.name):
		at.Key("name").Faultf("%s must be up to 16 letters and digits, such as shop", at.Key("name"))
	case d.Exclusive != "":
		at.Faultf("tiles cannot share %s", d.Exclusive)
	case d.NarrowedBy != "" && !hasUsers:
		at.Faultf("a part's load is its users; remove %q", d.NarrowedBy)
	case worksBackToBack(p.settings):
		at.Faultf(`a tile's score needs a pause between operations; give %s a "think" or a "cycle" above 0s`, at)
	case !hasUsers && p.users > 0:
		at.Key("users").Faultf("the %s workload has no users; remove this", p.kind)
	case p.users < min(fewest, usersOf(standard, p.kind, fewest)) || p.users > mostUsers:
		at.Key("users").Faultf(`%s needs "users" for each tile, from %d to %d, since a tile also runs in fifths`,
			at, min(fewest, usersOf(standard, p.kind, fewest)), mostUsers)
	}
	return p, true
}

func worksBackToBack(w workload.Workload) bool {
	think := w.Rules(record.Load{Users: 1}).Think
	return think != nil && *think == 0
}

const mostUsers = 1_000_000

// usersOf returns those of a kind among some parts, or else a fallback.
func usersOf(parts []part, kind string, fallback int) int {
	if i := slices.IndexFunc(parts, func(p part) bool { return p.kind == kind }); i >= 0 {
		return parts[i].users
	}
	return fallback
}

// checkApart makes sure that a part's name and roles are its own, since nodes are named and sized by their role.
func checkApart(at study.Section, p part, earlier []part) {
	for _, other := range earlier {
		if other.name == p.name {
			at.Key("name").Faultf(`two parts are called %q; give each a "name" of its own`, p.name)
			return
		}
		theirs := other.settings.Describe().Nodes
		for _, spec := range p.settings.Describe().Nodes {
			if slices.ContainsFunc(theirs, func(n node.Spec) bool { return n.Role == spec.Role }) {
				at.Faultf("the parts %s and %s both have the role %q, and a tile can have it only once",
					other.name, p.name, spec.Role)
				return
			}
		}
	}
}

// describeOwn gives the tile a size that stands for its parts, their users and their rules, and not for their builds.
// Results compare only at equal size.
func (s *Settings) describeOwn(d workload.Description) workload.Description {
	d.OwnTile, d.Stack, d.Infra = true, "", nil
	var parts []string
	likeness := sha256.New()
	for _, p := range s.own {
		own := p.settings.Describe()
		maps.Copy(d.Tiers, own.Tiers)
		for _, spec := range own.Nodes {
			spec.CPUs, spec.Memory = 1, cmp.Or(spec.Memory, p.memory)
			d.Nodes = append(d.Nodes, spec)
		}
		d.UserService = d.UserService || own.UserService
		d.Notes = append(d.Notes, own.Notes...)
		parts = append(parts, fmt.Sprintf("%s with %v", p.name, record.Load{Users: max(1, p.users)}))
		rules, _ := json.Marshal(p.settings.Rules(record.Load{Users: max(1, p.users)})) // a study with faults has none
		fmt.Fprintln(likeness, p.name, p.kind, p.users, own.Version, own.Stack, own.Settings,
			own.Requests, string(rules))
	}
	d.Settings, d.Size = strings.Join(parts, "; "), fmt.Sprintf("own-%.4x", likeness.Sum(nil))
	return d
}
