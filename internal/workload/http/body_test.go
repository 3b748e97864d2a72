package http_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
)

func TestVariablesAreFilledInWhateverElseABodyHolds(t *testing.T) {
	wide := func(text string) string { return strings.Join(strings.Split(text, ""), "\x00") }
	const keys = "operations: [{method: POST, body_file: body}]"
	for body, want := range map[string]string{
		"user {{$user}}\r\n\x00\xff{{\x01\x02}}{{\x9c}}": "user 1\r\n\x00\xff{{\x01\x02}}{{\x9c}}",
		"\xff\xfe" + wide("<a>{{$user}}\r\n") + "\x00":   "\xff\xfe" + wide("<a>1\r\n") + "\x00",
		"\xfe\xff\x00" + wide("<a>{{$user}}"):            "\xfe\xff\x00" + wide("<a>1"),
		"\xff\xfe" + wide("<a>") + "\x00":                "\xff\xfe" + wide("<a>") + "\x00",
	} {
		synctest.Test(t, func(t *testing.T) {
			var got []byte
			dial := inMemory(t, func(_ http.ResponseWriter, r *http.Request) { got, _ = io.ReadAll(r.Body) })
			run(t, shop(keys, "{users: 1}", "1s"), files{"body": body}, dial)
			if string(got) != want {
				t.Errorf("%q was sent as %q, want %q", body, got, want)
			}
		})
	}
	for body, want := range map[string]string{
		"\x00{{name}}":       "unknown variable {{name}}",
		wide("a{{$user}}\n"): "UTF-16 without a byte-order mark",
	} {
		_, document := configure(t, shop(keys, "{users: 1}", "1s"), files{"body": body})
		if err := document.Err(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %s", body, err, want)
		}
	}
}

func TestAFailureQuotesNothingThatARequestHolds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const keys = `journey:
    - {name: a, method: POST, body: '{"note": "private"}', expect: {contains: welcome}}
    - {name: b, path: '/?q=hidden', expect: {contains: [hello, "a private note"]}}
    - {name: c, expect: {contains: hidden}}`
		dial := inMemory(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") })
		step := run(t, shop(keys, "{rate: 3}", "1s"), nil, dial)
		for i, want := range []string{`"welcome"`, "text 2 of expect.contains", "text 1 of expect.contains"} {
			if got := step.Operations[i].Failures[0].Example; got != "the reply does not contain "+want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
	})
}
