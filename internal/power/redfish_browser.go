package power

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"

	"tilemark/internal/support/textfile"
)

const (
	// mostMembers and mostPages bound one collection, and mostBrowsed all that is read of a BMC to find its meter.
	mostMembers, mostPages = 5000, 500
	mostBrowsed            = 64 * textfile.MiB

	chassisCollection = serviceRoot + "Chassis"
)

// browser remembers a BMC's answers, so that a survey that ran out of time goes on where it was.
type browser struct {
	bmc  *bmc
	seen map[string][]byte
	size textfile.Limit
	// failed also has the resource on which time ran out, so that one that hangs cannot hide the others.
	failed map[string]error
}

func newBrowser(b *bmc) *browser {
	return &browser{bmc: b, seen: map[string][]byte{}, failed: map[string]error{}}
}

// pathOf returns the same for all ways to write a link.
func pathOf(link string) string {
	if target, err := url.Parse(link); err == nil {
		link = target.Path
	}
	return path.Clean(link)
}

// fetch returns nil for what is not there.
func (b *browser) fetch(ctx context.Context, link string) ([]byte, error) {
	body, seen := b.seen[link]
	switch {
	case seen || link == "":
		return body, nil
	case b.failed[link] != nil:
		return nil, b.failed[link]
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case b.size > mostBrowsed:
		return nil, permanentf(`the BMC's resources come to over %v; name a "chassis" and a "sensor"`, mostBrowsed)
	}
	body, err := b.download(ctx, link)
	if err != nil {
		// Nothing can be found without the list of chassis, so that is always asked for again.
		if link != chassisCollection {
			b.failed[link] = err
		}
		return nil, err
	}
	b.seen[link] = body
	b.size += textfile.Limit(len(body))
	return body, nil
}

func (b *browser) download(ctx context.Context, link string) ([]byte, error) {
	get := b.bmc.explore
	if link == chassisCollection {
		get = b.bmc.get
	}
	answer, err := get(ctx, link)
	switch {
	case err != nil:
		return nil, err
	case answer.status == http.StatusNotFound:
		return nil, nil
	case !answer.ok():
		return nil, answer.refusal(link)
	case !json.Valid(answer.body):
		return nil, fmt.Errorf("%s is not JSON", link)
	}
	return answer.body, nil
}

// forget has a resource fetched again the next time.
func (b *browser) forget(link string) {
	b.size -= textfile.Limit(len(b.seen[link]))
	delete(b.seen, link)
}

func (b *browser) members(ctx context.Context, collection string) ([]string, error) {
	var members, pages []string
	for next := collection; next != "" && !slices.Contains(pages, next); {
		body, err := b.fetch(ctx, next)
		if body == nil {
			return members, err
		}
		var page struct {
			Members []link
			Next    string `json:"Members@odata.nextLink"`
		}
		if err := json.Unmarshal(body, &page); err != nil {
			return nil, fmt.Errorf("%s: %w", next, err)
		}
		for _, member := range page.Members {
			members = append(members, member.Path)
		}
		pages = append(pages, next)
		next = page.Next
		if len(members) > mostMembers || len(pages) > mostPages {
			return nil, fmt.Errorf("%s has over %d members or %d pages", collection, mostMembers, mostPages)
		}
	}
	return members, nil
}
