// Package tile is a data centre's mixed work as one unit of load: an auction
// site, a shop, a social site, a mail server and an idle node.
package tile

import (
	"cmp"
	"maps"
	"math"

	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/study"
	"tilemark/internal/workload"
	"tilemark/internal/workload/auction"
	"tilemark/internal/workload/kit/stack"
	"tilemark/internal/workload/mail"
	"tilemark/internal/workload/social"
	"tilemark/internal/workload/standby"
	"tilemark/internal/workload/store"
)

const version = 1

// Kind returns the workload "tile". A study can make one of its own from the given kinds.
func Kind(parts ...workload.Kind) workload.Kind {
	return workload.Kind{Name: "tile", New: func() workload.Definition {
		return &Settings{Stack: stack.Embedded, Size: Small, kinds: parts}
	}}
}

// Size says how many users, and how much data, CPU and memory, a tile has.
type Size string

// The sizes.
const (
	// Tiny has a tenth of a small tile's users on the same nodes, for trying out a slow platform.
	Tiny   Size = "tiny"
	Small  Size = "small"
	Medium Size = "medium"
	Large  Size = "large"
)

var timesSmall = map[Size]float64{Tiny: 0.1, Small: 1, Medium: 4, Large: 16}

// part is one workload of a small tile. A part without users does not count towards the score.
// Its memory is the default for those of its nodes that do not state their own.
type part struct {
	name, kind string
	settings   workload.Workload
	users      int
	memory     node.Bytes
}

func (s *Settings) parts() []part {
	if s.own != nil {
		return s.own
	}
	shop := store.Kind().New().(*store.Settings)
	shop.Stack = s.Stack
	mailMemory := 512 * node.MiB
	if s.Stack == stack.Full {
		mailMemory = node.GiB
	}
	return []part{
		{"auction", "auction", &auction.Settings{Stack: s.Stack}, 500, node.GiB},
		{"store", "store", shop, 3 * 10, node.GiB},
		{"social", "social", &social.Settings{Stack: s.Stack}, 400, 512 * node.MiB},
		{"mail", "mail", &mail.Settings{Stack: s.Stack}, 1000, mailMemory},
		{"standby", "standby", &standby.Settings{}, 0, 256 * node.MiB},
	}
}

// Settings is the study's "workload" section.
type Settings struct {
	Stack stack.Kind `study:"stack,oneof=embedded|full"`
	Size  Size       `study:"size,oneof=tiny|small|medium|large"`
	// Own lists the parts of a tile that the study makes. They are then in own, and each is of one of the kinds.
	Own study.Section `study:"parts"`

	own   []part
	kinds []workload.Kind
}

// Configure implements workload.Bundle.
func (s *Settings) Configure(section study.Section) {
	if section.Key("parts").Exists() {
		s.configureOwn(section)
		return
	}
	section.Decode(s)
}

// Describe implements workload.Bundle.
func (s *Settings) Describe() workload.Description {
	d := workload.Description{
		Version: version, Stack: string(s.Stack), Tiers: map[node.Role]workload.Tier{}, Size: string(s.Size),
		Axes: map[record.Axis]workload.Range{record.Tiles: {Start: 1, Lowest: 1.0 / record.TileParts}},
		Infra: map[record.InfraKind]node.Role{
			record.LiveMigration:          "auction",
			record.StorageMigration:       "mail",
			record.SharedNothingMigration: "social",
			record.Clone:                  "standby",
		},
	}
	if s.own != nil {
		return s.describeOwn(d)
	}
	if s.Stack == stack.Full {
		d.Infra[record.LiveMigration], d.Infra[record.SharedNothingMigration] = "auction-app", "social-app"
	}
	times := max(1, timesSmall[s.Size])
	for _, part := range s.parts() {
		own := part.settings.Describe()
		maps.Copy(d.Tiers, own.Tiers)
		for _, spec := range own.Nodes {
			spec.CPUs = node.CPUs(times)
			spec.Memory = cmp.Or(spec.Memory, part.memory) * node.Bytes(times)
			d.Nodes = append(d.Nodes, spec)
		}
	}
	return d
}

// Parts implements workload.Bundle. The last tile may run a fraction of its users.
func (s *Settings) Parts(load record.Load) (all []workload.Part) {
	left := int(math.Round(load.Tiles * record.TileParts))
	for tile := 1; left > 0; tile, left = tile+1, left-record.TileParts {
		fifths := min(left, record.TileParts)
		for _, part := range s.parts() {
			p := record.Part{Workload: part.name, Tile: tile, Load: record.Load{Users: 1}}
			if part.users > 0 {
				p.Fraction = float64(fifths) / record.TileParts
				p.Load.Users = int(math.Round(float64(part.users) * timesSmall[s.Size] * p.Fraction))
			}
			all = append(all, workload.Part{Part: p, Kind: part.kind, Settings: part.settings})
		}
	}
	return all
}
