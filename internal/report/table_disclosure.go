package report

import (
	"maps"
	"slices"
	"strings"

	"tilemark/internal/record"
)

// disclosureTable has a row for each fact and mitigation of the hosts and guests.
// Those that have the same value share a row.
func disclosureTable(s record.Summary) table {
	t := table{Columns: []column{words("what"), words("of"), words("is")}}
	type claim struct{ what, value string }
	who := map[claim][]string{}
	note := func(name, prefix string, facts map[string]string) {
		for what, value := range facts {
			if c := (claim{prefix + what, value}); value != "" && !slices.Contains(who[c], name) {
				who[c] = append(who[c], name)
			}
		}
	}
	setups := []record.Variant{{Setup: s.Setup}}
	if len(s.Variants) > 1 {
		setups = s.Variants
	}
	for _, v := range setups {
		add := func(name string, system record.System) {
			name = strings.TrimPrefix(v.Name+": "+name, ": ")
			note(name, "", system.Facts)
			note(name, "side channel: ", system.Mitigations)
		}
		for _, host := range v.Setup.Hosts {
			add(host.Name, record.System{Facts: map[string]string{"engine": host.Engine}})
			if host.System != nil {
				add(host.Name, *host.System)
			}
		}
		for _, guest := range v.Setup.Guests {
			add("guest of "+guest.Role, guest.System)
		}
	}
	byWhat := func(a, b claim) int {
		return strings.Compare(strings.ToLower(a.what+" "+a.value), strings.ToLower(b.what+" "+b.value))
	}
	for _, c := range slices.SortedFunc(maps.Keys(who), byWhat) {
		vulnerable := strings.Contains(strings.ToLower(c.value), "vulnerable")
		t.add(plain(c.what), plain(strings.Join(who[c], ", ")), plain(c.value).alarm(vulnerable))
	}
	return t
}
