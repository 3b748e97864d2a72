package http_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
)

func TestCookiesGoBackAsTheyWereSet(t *testing.T) {
	var churn string
	for i := range 200 {
		churn += fmt.Sprintf("|n%d=1|n%[1]d=; Max-Age=0", i)
	}
	// A bar parts the fields that /caf%C3%A9/set answers with. /caf%C3%A9/get is asked for two seconds later.
	for set, want := range map[string]string{
		`cart={"n":2, "a":"b c"}|msg="a\054b"`:  `cart={"n":2, "a":"b c"}; msg="a\054b"`,
		"who=Zoë|item[0]=5|app:sid=9|a b = c=d": "who=Zoë; item[0]=5; app:sid=9; a b=c=d",
		"empty=|=nameless|bare":                 "empty=",
		"a=1|b=2|a=3":                           "a=3; b=2",
		"a=1" + churn:                           "a=1",

		"a=1; Path=/|b=2; path = /caf%C3%A9/|c=3; Path=/caf|d=4; Path=x": "b=2; d=4; a=1",
		"a=1; Domain=.SHOP.test|b=2; Domain=other.test|c=3; Secure":      "a=1",
		"a=1; Max-Age=01|b=2; Max-Age=99999999999999|c=3; Max-Age=x":     "b=2; c=3",
		"a=1; Max-Age=60; Expires=Thu, 01 Jan 1970 00:00:00 GMT":         "a=1",
		"a=1|a=; expires=Thursday, 01-Jan-70 00:00:01 GMT":               "",
		"a=1|a=; expires=01 Jan 1999":                                    "",
		"a=1|a=; expires=Sun Nov  6 08:49:37 1994":                       "",
		"a=1|a=; expires=Thu, 1 January 1970 0:0:0 +0000":                "",
		"a=1; expires=Sat, 01-Jan-39 00:00:01 GMT|b=2; expires=never":    "a=1; b=2",
	} {
		synctest.Test(t, func(t *testing.T) {
			got := "no request"
			keys := "journey: [{path: /café/set}, {path: /café/get}]"
			run(t, shop(keys, "{rate: 0.5}", "4s"), nil, inMemory(t, func(w http.ResponseWriter, r *http.Request) {
				if strings.HasSuffix(r.URL.Path, "set") {
					w.Header()["Set-Cookie"] = strings.Split(set, "|")
				} else {
					got = r.Header.Get("Cookie")
				}
			}))
			if got != want {
				t.Errorf("%.80s\n got %s\nwant %s", set, got, want)
			}
		})
	}
}
