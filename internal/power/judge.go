package power

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"tilemark/internal/record"
)

// Judge reckons each meter's mean power in a window of the readings' clock, and the sums over some hosts.
// It is a pure function, so that a result can be checked against its records.
func Judge(meters []record.Meter, readings []record.Reading, from, length time.Duration, hosts []string) record.Power {
	var power record.Power
	w := window{from.Seconds(), (from + length).Seconds()}
	for _, m := range meters {
		var own []record.Reading
		for _, r := range readings {
			if r.Meter == m.Name {
				own = append(own, r)
			}
		}
		slices.SortStableFunc(own, byTime)
		draw := record.Draw{Covers: m.Covers, Meter: m.Name, Host: m.Host, Source: m.Source}
		if mean, err := w.mean(m, own); err != nil {
			draw.Reason = fmt.Sprintf("The meter %s %s.", m.Name, strings.TrimSuffix(err.Error(), "."))
		} else {
			draw.Watts = &mean
		}
		power.Meters = append(power.Meters, draw)
	}
	sums := map[record.Coverage]record.Draw{}
	for _, covers := range []record.Coverage{record.CoversCPU, record.CoversServer, record.CoversStorage} {
		draws := slices.DeleteFunc(slices.Clone(power.Meters), func(d record.Draw) bool { return d.Covers != covers })
		if len(draws) > 0 {
			sums[covers] = sumOver(covers, draws, hosts)
			power.Sums = append(power.Sums, sums[covers])
		}
	}
	server, hasServer := sums[record.CoversServer]
	if storage, hasStorage := sums[record.CoversStorage]; hasServer && hasStorage {
		power.Sums = append(power.Sums, total(record.CoversServerAndStorage, []record.Draw{server, storage}))
	}
	return power
}

// sumOver counts each host once. Storage is not among a run's hosts, so its meters say what there is.
func sumOver(covers record.Coverage, draws []record.Draw, hosts []string) record.Draw {
	if covers == record.CoversStorage {
		hosts = nil
		for _, d := range draws {
			hosts = append(hosts, d.Host)
		}
	}
	if len(hosts) == 0 {
		return record.Draw{Covers: covers, Reason: "No host is known to have been used."}
	}
	var parts []record.Draw
	// The hosts are sorted, since a sum of floats depends on its order.
	for _, host := range slices.Compact(slices.Sorted(slices.Values(hosts))) {
		parts = append(parts, drawOf(host, covers, draws))
	}
	return total(covers, parts)
}

func drawOf(host string, covers record.Coverage, draws []record.Draw) record.Draw {
	var reasons []string
	for _, d := range draws {
		if d.Host != host {
			continue
		}
		if d.Watts != nil {
			return d
		}
		reasons = append(reasons, d.Reason)
	}
	switch {
	case reasons == nil:
		return record.Draw{Reason: fmt.Sprintf("The host %s has no meter of %s power.", host, covers)}
	case host != "":
		reasons = slices.Insert(reasons, 0, fmt.Sprintf("The %s power of %s is not known.", covers, host))
	}
	return record.Draw{Reason: strings.Join(reasons, " ")}
}

func total(covers record.Coverage, parts []record.Draw) record.Draw {
	var sum record.Watts
	var reasons []string
	for _, part := range parts {
		if part.Watts == nil {
			reasons = append(reasons, part.Reason)
		} else {
			sum += *part.Watts
		}
	}
	if reasons != nil {
		return record.Draw{Covers: covers, Reason: strings.Join(reasons, " ")}
	}
	return record.Draw{Covers: covers, Watts: &sum}
}
