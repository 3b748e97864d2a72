package iofilter

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"tilemark/internal/study"
)

// Link is one filter of a chain, as it is set.
type Link struct {
	Kind     string   `json:"kind"`
	Settings Settings `json:"settings"`
}

// UnmarshalJSON implements json.Unmarshaler.
func (l *Link) UnmarshalJSON(data []byte) error {
	var raw struct {
		Kind     string
		Settings json.RawMessage
	}
	if err := json.Unmarshal(data, &raw); err != nil {
		return err
	}
	if kinds[raw.Kind] == nil {
		return fmt.Errorf("there is no filter %q", raw.Kind)
	}
	*l = Link{raw.Kind, kinds[raw.Kind]()}
	return json.Unmarshal(raw.Settings, l.Settings)
}

// Kinds returns the names of the filters.
func Kinds() []string { return slices.Sorted(maps.Keys(kinds)) }

// Chain lists filters from the client down to the file.
type Chain []Link

// DecodeStudy implements study.Decoder. An item is a filter's name, or a section with its "kind".
func (c *Chain) DecodeStudy(s study.Section) {
	if s.IsNull() {
		s.Faultf("%s is ambiguous; write [null] for the filter of that name, or [] for none", s)
	}
	for i := range s.Len() {
		item, settings, kind := s.Index(i), study.Section{}, "null" // which is no text in YAML
		switch {
		case item.IsMap() && !item.Key("kind").IsNull():
			kind, settings = item.ChoiceLike("cache").Kind, item
		case !item.IsNull() && !item.IsMap():
			item.Decode(&kind)
		case len(item.Keys()) > 1:
			item.Faultf("the filter null has no keys, and this has %s", strings.Join(item.Keys(), ", "))
		}
		if err := c.Add(kind, settings); err != nil && kind != "" {
			item.Faultf("%v", err)
		}
	}
}

// Add puts a filter at the end. Faults in its settings are reported through them.
func (c *Chain) Add(kind string, section study.Section) error {
	kind = strings.ToLower(strings.TrimSpace(kind))
	if kinds[kind] == nil {
		return fmt.Errorf("unknown filter %q%s", kind, study.Suggest(kind, Kinds()))
	} else if kind != "null" && slices.ContainsFunc(*c, func(l Link) bool { return l.Kind == kind }) {
		return fmt.Errorf("a chain can have only one %s", kind)
	}
	settings := kinds[kind]()
	section.Decode(settings)
	if more, ok := settings.(checker); ok {
		more.check(section)
	}
	*c = append(*c, Link{kind, settings})
	return nil
}

// Find returns the settings of a chain's filter of some type, or nil.
func Find[S Settings](c Chain) (settings S) {
	for _, link := range c {
		if found, ok := link.Settings.(S); ok {
			return found
		}
	}
	return settings
}

// Simulated reports whether the chain's timing is a model's.
func (c Chain) Simulated() bool { return Find[*Delay](c) != nil }

// CheckDisks returns an error if the chain's settings do not suit the disks of these names.
func (c Chain) CheckDisks(names []string) error {
	if shares := Find[*Shares](c); shares != nil {
		for _, name := range slices.Sorted(maps.Keys(shares.Weights)) {
			if !slices.Contains(names, name) {
				return fmt.Errorf("shares has a weight for %q, and there is no such disk%s",
					name, study.Suggest(name, names))
			}
		}
	}
	if mirror := Find[*Mirror](c); mirror != nil && mirror.remote() && len(names) > 1 {
		return errors.New("several disks cannot have one NBD export as their mirror; name a folder")
	}
	return nil
}

// String reads like "cache (write-back, 64 MiB), null".
func (c Chain) String() string {
	names := make([]string, len(c))
	for i, link := range c {
		names[i] = link.Kind
		if stated, ok := link.Settings.(fmt.Stringer); ok {
			names[i] += " (" + stated.String() + ")"
		}
	}
	return strings.Join(names, ", ")
}

// Attach puts the chain before a disk's file. If it fails, it closes that.
func (c Chain) Attach(disk Disk, file Filter) (Filter, error) {
	if disk.Log == nil {
		disk.Log = slog.Default()
	}
	disk.Log = disk.Log.With("disk", disk.Name)
	if disk.Counts == nil {
		disk.Counts = &Counts{}
	}
	if disk.persistent() {
		if err := c.findState(&disk, file); err != nil {
			return nil, errors.Join(err, file.Close())
		}
	}
	if disk.pair != nil {
		file = disk.pair
	}
	for _, link := range slices.Backward(c) {
		before, err := link.Settings.Attach(disk, file)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("%s: %w", link.Kind, err), file.Close())
		}
		file = before
	}
	return file, nil
}

// findState looks for what earlier starts have left of a disk's cache and mirror, whether the chain has those or not.
func (c Chain) findState(disk *Disk, file Filter) (err error) {
	disk.owed, err = findOwed(*disk, Find[*Cache](c))
	if err != nil {
		return err
	}
	disk.pair, err = openPair(*disk, file, Find[*Mirror](c) != nil)
	return err
}
