package convert

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"tilemark/internal/study"
)

// fromHAR makes a journey of a recorded visit to one site.
func fromHAR(text string, options Options) (*draft, error) {
	all, err := readHAR(text)
	if err != nil {
		return nil, err
	}
	d := newDraft("a HAR file")
	d.journey = true
	if d.url, err = siteOf(all, options.Origin); err != nil {
		return nil, err
	}
	kept := d.keep(all, options.NoAssets)
	switch {
	case len(kept) == 0:
		return nil, fmt.Errorf("none of its requests to %s got a reply that a study could expect", d.url)
	case len(kept) > mostOperations && !options.NoAssets:
		return nil, tooMany("requests to "+d.url, len(kept), "pass --no-assets, or record a shorter visit")
	case len(kept) > mostOperations:
		return nil, tooMany("requests to "+d.url, len(kept), "record a shorter visit")
	}
	keepBrowsersOwn(kept)
	values := newCorrelator(d)
	for _, e := range kept {
		op, err := d.operationOf(e.request, values.senderFor(e))
		if err != nil {
			return nil, err
		}
		// A redirect or a refusal is part of what the site does, as after a login.
		if status := e.reply.status; status >= http.StatusMultipleChoices && status != http.StatusNotModified {
			op.status = status
		}
		d.add(op)
		values.add(e, op)
	}
	d.shareHeaders()
	d.addPauses(kept)
	return d, nil
}

// siteOf returns the origin that is asked for, or else the one with the most pages and calls.
func siteOf(all []*exchange, wanted string) (string, error) {
	counts := map[string]int{}
	var origins []string
	for _, e := range all {
		origin := originOf(e.url)
		if _, known := counts[origin]; !known {
			origins = append(origins, origin)
		}
		// Trackers make many calls, and serve few pages.
		const page, call = 1000, 10
		switch {
		case e.isAsset:
			counts[origin]++
		case strings.Contains(e.reply.mediaType, "html") && e.reply.status == http.StatusOK:
			counts[origin] += page
		default:
			counts[origin] += call
		}
	}
	slices.SortStableFunc(origins, func(a, b string) int { return counts[b] - counts[a] })
	if len(origins) == 0 {
		return "", errors.New("it has no request to a web server")
	}
	if wanted == "" {
		return origins[0], nil
	}
	u, err := parseWebURL(wanted)
	if err != nil {
		return "", fmt.Errorf("--origin: %w", err)
	}
	if counts[originOf(u)] == 0 {
		return "", fmt.Errorf("it has no request to %s, but has some to %s", originOf(u), someOf(origins))
	}
	return originOf(u), nil
}

func someOf(names []string) string {
	const most = 5
	if len(names) > most {
		names = append(names[:most:most], "others")
	}
	return english.OxfordWordSeries(names, "and")
}

// keep returns the exchanges that the journey is to repeat, and notes what it leaves out.
func (d *draft) keep(all []*exchange, noAssets bool) (kept []*exchange) {
	others, failed := map[string]bool{}, 0
	for _, e := range all {
		switch status := e.reply.status; {
		case originOf(e.url) != d.url:
			others[originOf(e.url)] = true
		case e.isAsset && (noAssets || status >= http.StatusBadRequest):
		case status < http.StatusOK || status >= http.StatusInternalServerError:
			failed++
		default:
			kept = append(kept, e)
		}
	}
	if len(others) > 0 {
		d.note("Requests to %s are left out.", someOf(slices.Sorted(maps.Keys(others))))
	}
	if failed > 0 {
		d.note("Left out, since they failed or switched to another protocol: %s.",
			english.Plural(failed, "request", ""))
	}
	return kept
}

// browsersOwn matches the headers that say nothing to an application, or that depend on the browser's cache.
var browsersOwn = regexp.MustCompile(
	`^(host|sec-.*|if-.*|range|priority|pragma|cache-control|dnt|upgrade-insecure-requests)$`)

// keepBrowsersOwn removes the headers that a study is not to send. Of the cookies it leaves only the credentials that
// no reply sets, since users keep the others themselves.
func keepBrowsersOwn(all []*exchange) {
	set := map[string]bool{}
	for _, e := range all {
		for _, cookie := range e.reply.cookies() {
			set[cookie.name] = true
		}
	}
	for _, e := range all {
		var headers []pair
		var cookies []string
		for _, h := range e.headers {
			switch {
			case h.name == "cookie":
				cookies = append(cookies, strings.Split(h.value, ";")...)
			case h.name == "referer" && e.method != http.MethodGet: // some sites check where a form came from
				page, _, _ := strings.Cut(h.value, "?")
				headers = append(headers, pair{h.name, page})
			case h.name != "referer" && !browsersOwn.MatchString(h.name) && (h.name != "accept" || !e.isAsset):
				headers = append(headers, h)
			}
		}
		cookies = slices.DeleteFunc(cookies, func(cookie string) bool {
			name, _, _ := strings.Cut(strings.TrimSpace(cookie), "=")
			return set[name] || !study.MarksCredential(name)
		})
		headers = append(headers, pair{"cookie", strings.Join(cookies, ";")})
		e.headers = headers
	}
}

// shareHeaders moves up to the workload those that most operations have alike, and that hold no captured value.
func (d *draft) shareHeaders() {
	for _, name := range []string{"user-agent", "accept", "accept-language", "accept-encoding"} {
		counts, commonest := map[string]int{}, ""
		for _, op := range d.operations {
			if value := valueOf(op.headers, name); value != "" && !strings.Contains(value, "{{") {
				if counts[value]++; counts[value] > counts[commonest] {
					commonest = value
				}
			}
		}
		if commonest == "" {
			continue
		}
		shared := pair{name, commonest}
		d.headers = append(d.headers, shared)
		for _, op := range d.operations {
			op.headers = slices.DeleteFunc(op.headers, func(h pair) bool { return h == shared })
		}
	}
}

// addPauses gives each operation the time for which the browser was then idle. The last gets the median of those.
func (d *draft) addPauses(all []*exchange) {
	const finest, longest = 100 * time.Millisecond, 10 * time.Minute
	var pauses []time.Duration
	busyUntil := all[0].end
	for i, next := range all[1:] {
		if idle := next.start.Sub(busyUntil); idle >= finest {
			d.operations[i].think = min(idle.Round(finest), longest)
			pauses = append(pauses, d.operations[i].think)
		}
		// A request that waits for news outlasts what the user does meanwhile.
		if next.end.After(busyUntil) || next.start.Sub(all[i].start) > time.Second {
			busyUntil = next.end
		}
	}
	slices.Sort(pauses)
	d.operations[len(all)-1].think = append(pauses, time.Second)[len(pauses)/2]
	for i, op := range d.operations {
		d.pass += op.think + all[i].end.Sub(all[i].start)
	}
	d.pass = min(d.pass, 24*time.Hour)
}
