package social_test

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/workload/workloadtest"
)

func at(part string) func(*http.Request) bool {
	return func(r *http.Request) bool { return strings.Contains(r.URL.Path, part) }
}

func slow(part string, by time.Duration) workloadtest.Defect {
	return workloadtest.Delay(at(part), func() time.Duration { return by })
}

func replacing(part, pattern, with string) workloadtest.Defect {
	found := regexp.MustCompile(pattern)
	return workloadtest.Tamper(at(part), func(_ *http.Request, body []byte) []byte { return found.ReplaceAll(body, []byte(with)) })
}

// forgetting loses the sessions of those who ask for an event.
func forgetting(w http.ResponseWriter, r *http.Request, sound http.Handler) {
	if at("/events/")(r) {
		r.Header.Del("Cookie")
	}
	sound.ServeHTTP(w, r)
}

func TestUsersCatchABrokenApplication(t *testing.T) {
	if testing.Short() {
		t.Skip("a dozen steps take long under the race detector")
	}
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		flipped := workloadtest.Tamper(at("thumbnail"), func(_ *http.Request, body []byte) []byte {
			body[len(body)/2] ^= 1
			return body
		})
		for _, c := range []struct {
			name   string
			defect workloadtest.Defect
			rule   record.Rule
			reason string
		}{
			{"a page that is slow, but within its limit", slow("/tags/", 100*time.Millisecond), "", ""},
			{"a slow page", slow("/tags/", 300*time.Millisecond), record.LimitRule, "TagSearch took"},
			{"one wrong bit in each thumbnail", flipped, record.ErrorsRule, "has the wrong checksum"},
			{"another event's title", replacing("/events/", `<h1>`, "<h1>Not "), record.ErrorsRule, "and the page \"Not "},
			{"another event's page", replacing("/events/", `canonical" href="/events/`, "${0}9"), record.ErrorsRule, "gave the page of /events/9"},
			{"a page cut short", replacing("/events/", `(?s)<footer>.*`, ""), record.ErrorsRule, "not a whole page"},
			{"a lost session", forgetting, record.ErrorsRule, `the page of ""`},
			{"events without the tag", replacing("/tags/", `rel="tag">`, "${0}x"), record.ErrorsRule, "the tag on 0"},
			{"an empty front page", replacing("/login", `(?s)<article.*</article>`, ""), record.ErrorsRule, "has 0 events"},
			{"nothing wrong", nil, "", ""},
		} {
			r.site.Break(c.defect)
			step := r.Judge(r.Drive(40, 10*time.Second))
			if c.rule == "" {
				if step.Verdict != record.Pass {
					t.Errorf("%s: %s %q", c.name, step.Verdict, step.Reasons)
				}
			} else if step.Verdict != record.Fail || !slices.Contains(step.Cause.Rules, c.rule) || !strings.Contains(strings.Join(step.Reasons, " "), c.reason) {
				t.Errorf("%s: %s by %+v: %q; want %v and %q", c.name, step.Verdict, step.Cause, step.Reasons, c.rule, c.reason)
			}
		}
	})
}
