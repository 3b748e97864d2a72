package users

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// cookie is one that a service has set. Its name and value are sent back byte for byte.
type cookie struct {
	name, value, domain, path string
	hostOnly, secure          bool
	// expires is zero for a cookie that lasts as long as its user.
	expires time.Time
	// size is that of the field that set it, and update its place among all that its jar was given.
	size, update int
}

func (c *cookie) expired(now time.Time) bool { return !c.expires.IsZero() && !c.expires.After(now) }

func cutTrimmed(pair string) (name, value string, found bool) {
	name, value, found = strings.Cut(pair, "=")
	return strings.Trim(name, " \t"), strings.Trim(value, " \t"), found
}

// parseCookie reads a Set-Cookie field by RFC 6265, section 5.2. It returns false for one that must be ignored.
func parseCookie(field string, from site, now time.Time) (cookie, bool) {
	pair, attributes, _ := strings.Cut(field, ";")
	name, value, found := cutTrimmed(pair)
	// A control character could end the header that the cookie is sent back in.
	isControl := func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }
	if !found || name == "" || strings.ContainsFunc(pair, isControl) {
		return cookie{}, false
	}
	c := cookie{name: name, value: value, size: len(field)}
	var byAge time.Time
	for attribute := range strings.SplitSeq(attributes, ";") {
		key, setting, _ := cutTrimmed(attribute)
		setting = strings.Trim(setting, `"`)
		switch {
		case strings.EqualFold(key, "path"):
			c.path = setting
		case strings.EqualFold(key, "domain") && setting != "":
			c.domain = strings.ToLower(strings.TrimPrefix(setting, "."))
		case strings.EqualFold(key, "secure"):
			c.secure = true
		case strings.EqualFold(key, "expires"):
			c.expires = parseCookieDate(setting)
		case strings.EqualFold(key, "max-age"):
			// An age beyond 32 bits is taken as the most that they hold.
			if seconds, err := strconv.ParseInt(setting, 10, 32); !errors.Is(err, strconv.ErrSyntax) {
				byAge = now.Add(time.Duration(seconds) * time.Second)
			}
		}
	}
	if !byAge.IsZero() {
		c.expires = byAge
	}
	if !strings.HasPrefix(c.path, "/") {
		c.path = "/"
		if slash := strings.LastIndexByte(from.path, '/'); slash > 0 {
			c.path = from.path[:slash]
		}
	}
	if c.domain == "" {
		c.domain, c.hostOnly = from.host, true
	}
	return c, from.isWithin(c.domain)
}

var (
	clockTime = regexp.MustCompile(`^(\d\d?):(\d\d?):(\d\d?)(\D|$)`)
	months    = []string{"jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"}
)

func isDateDelimiter(r rune) bool {
	return r != ':' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && r < 0x7f
}

// parseCookieDate reads a date in any of the forms of RFC 6265, section 5.1.1. It returns zero if there is none.
func parseCookieDate(text string) time.Time {
	var clock []string
	day, month, year := -1, -1, -1
	for token := range strings.FieldsFuncSeq(strings.ToLower(text), isDateDelimiter) {
		digits := len(token) - len(strings.TrimLeft(token, "0123456789"))
		switch {
		case clock == nil && strings.Contains(token, ":"):
			clock = clockTime.FindStringSubmatch(token)
		case day < 0 && (digits == 1 || digits == 2):
			day = number(token[:digits])
		case month < 0 && digits == 0 && len(token) >= 3:
			month = slices.Index(months, token[:3])
		case year < 0 && digits >= 2 && digits <= 4:
			year = number(token[:digits])
		}
	}
	if clock == nil { // curl takes a date alone as its midnight
		clock = []string{"", "0", "0", "0"}
	}
	switch {
	case day < 1 || day > 31 || month < 0 || year < 0:
		return time.Time{}
	case year < 70:
		year += 2000
	case year < 100:
		year += 1900
	}
	return time.Date(year, time.Month(month+1), day, number(clock[1]), number(clock[2]), number(clock[3]), 0, time.UTC)
}

func number(digits string) int {
	n, _ := strconv.Atoi(digits) // up to four digits are always a number
	return n
}
