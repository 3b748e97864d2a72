package qos

import (
	"fmt"
	"slices"

	"tilemark/internal/record"
)

// fullLink is the share of its speed from which a link delays what it carries.
const fullLink = 0.85

// driverLinkReasons returns a sentence for each host that has only drivers, and whose link was full. Such a link is no
// part of what is tested, so a miss behind it says nothing about the target.
func driverLinkReasons(e Evidence) (reasons []string) {
	for _, host := range e.Counted {
		busy := host.Values[record.LinkBusy]
		if host.Kind != record.OfHost || busy < fullLink {
			continue
		}
		hasDriver := slices.ContainsFunc(e.Usage, func(u record.Usage) bool { return u.Host == host.Name && u.Driver })
		hasNode := slices.ContainsFunc(e.Usage, func(u record.Usage) bool { return u.Host == host.Name && !u.Driver })
		if hasDriver && !hasNode {
			reasons = append(reasons, fmt.Sprintf("A link of the drivers' host %s carried %.0f%% of its speed, "+
				"so the miss may be the link's. Give that host a faster link, or spread the drivers over more hosts.",
				host.Name, 100*busy))
		}
	}
	return reasons
}
