package http_test

import (
	"strings"
	"testing"
	"time"

	"tilemark/internal/record"
)

func TestBadSettingsAreNamedWithTheirPlace(t *testing.T) {
	beside := files{"rows.csv": "name,town\nann,Oslo\n", "ragged.csv": "name,town\nann,Oslo,Norway\n", "junk.pem": "junk", "gap.csv": "id,town\n1,Oslo\n,Total\n"}
	for keys, want := range map[string]string{
		"cycle: 1s\n  think: 1s":                                    `5:10: workload has both "cycle" and "think"`,
		"operations: []":                                            "needs from 1 to 200 entries",
		"operations: [{}]\n  journey: [{}]":                         `both "operations" and "journey"`,
		"operations: [{name: a}, {name: a, path: /b}]":              `two operations are called "a"`,
		"operations: [{weight: 0}]":                                 "a weight above 0",
		"journey: [{weight: 2}]":                                    "remove the weight",
		"operations: [{method: 'GET /'}]":                           "a method such as GET",
		"operations: [{path: 'http://other.test/'}]":                "the host come from workload.url",
		"operations: [{limit: {p999ms: 1s}}]":                       `did you mean "p99.9"?`,
		"operations: [{limit: {p99: 10s}}]":                         "must be under workload.timeout",
		"operations: [{expect: {status: 20}}]":                      "at least 200",
		"operations: [{body: x, body_file: rows.csv}]":              `both "body" and "body_file"`,
		"operations: [{body_file: gone.json}]":                      "gone.json: no such file",
		`headers: {"a b": c}`:                                       "cannot be the name of a header",
		`headers: {X: "a\nb"}`:                                      "line break",
		"headers: {Content-Length: 5}":                              "the driver's own",
		"operations: [{capture: {a: {}}}]":                          "needs one of {json: PATH}",
		"operations: [{capture: {a: {json: 'a[*].b'}}}]":            "a path of keys and indexes",
		"operations: [{path: '/{{id}}'}]":                           `4:23: unknown variable {{id}}: no operation captures it, and there is no "data" file`,
		"data: rows.csv\n  operations: [{path: '{{nane}}'}]":        `did you mean "name"?`,
		"data: ragged.csv\n  headers: {X: '{{name}}'}":              "ragged.csv: line 2 has 3 values",
		"row_per: user":                                             "to take rows from",
		"data: rows.csv":                                            "no operation uses a column",
		"protocol: http2\n  headers: {Connection: close}":           "HTTP/2 has no Connection: close",
		"data: gap.csv\n  operations: [{path: '/{{id}}?{{town}}'}]": "{{id}} is empty in row 2 of the data",
		"tls: {insecure: true}":                                     "starts with https://",

		"think: 3s to 1s":                                     "must be like 2s, 1s to 3s",
		"think: 1-3s":                                         "ambiguous without a unit",
		"think: {mean: 1s, max: 2s}":                          "must be like 2s",
		"cycle: 1s\n  journey: [{think: 1s}]":                 `cannot go with the workload's "cycle"`,
		"limit: {p99: 10s}":                                   "must be under workload.timeout",
		"setup: [{path: /a, limit: {p99: 1s}}]":               "before it is measured",
		"session_per: pass":                                   `needs a "journey"`,
		"proxy: 'socks5://x:1'":                               "must look like http://",
		"operations: [{origin: cdn}]":                         `there is no origin "cdn"`,
		"operations: [{form: {a: b}, body: c}]":               `both "body" and "form"`,
		"operations: [{multipart: {a: {filename: b}}}]":       `one of "file" and "content"`,
		"operations: [{capture: {a: {css: 'a['}}}]":           "is no CSS selector",
		"operations: [{capture: {a: {regex: '(?=a)'}}}]":      "is no regular expression",
		"operations: [{capture: {a: {json: a, pick: last}}}]": `"pick" chooses`,
		"operations: [{path: '/{{$random 9 1}}'}]":            "the least and the greatest",
		"operations: [{path: '/{{$random 1,100}}'}]":          "needs the least and the greatest",
		"operations: [{path: '/{{$choice a|}}'}]":             "can be empty",
		"operations: [{path: '/{{$uid}}'}]":                   `did you mean "$uuid"?`,

		"setup: [{path: '/{{a}}'}]\n  operations: [{capture: {a: {header: A}}}]":                                 "before any operation can have captured it",
		"journey: [{path: '/{{a}}'}, {capture: {a: {header: A}}}]":                                               "before any operation can have captured it",
		"operations: [{path: '/{{a}}', capture: {b: {header: B}}}, {path: '/{{b}}', capture: {a: {header: A}}}]": "before any operation can have captured it",
	} {
		if _, document := configure(t, shop(keys, "{users: 1}", "1s"), beside); document.Err() == nil || !strings.Contains(document.Err().Error(), want) {
			t.Errorf("%s\ngave %v\nwant %s", keys, document.Err(), want)
		}
	}
	for keys, want := range map[string]string{
		"url: 'localhost:8080'":                        "must look like http://",
		"url: 'ftp://ann:secret@x/'":                   "must look like http://",
		"url: 'http://x:0'":                            "from 1 to 65535",
		"url: 'https://x', tls: {ca_file: junk.pem}":   "holds no certificate",
		"url: 'https://x', tls: {cert_file: junk.pem}": "cannot be used",
		"url: 'https://x', tls: {key_file: junk.pem}":  `needs "cert_file"`,
	} {
		_, document := configure(t, "workload: {kind: http, "+keys+"}", beside)
		if err := document.Err(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gave %v, want %s", keys, err, want)
		}
	}
}

func TestARateHasConnectionsEnoughNeverToCauseAMiss(t *testing.T) {
	w, _ := configure(t, shop("operations: [{limit: {p99: 2s}}]", "{users: 1}", "1s"), nil)
	for rate, want := range map[float64]int{10: 101, 2000: 10_000, 5000: 11_000} {
		if got := w.Needs(record.Load{Rate: rate}, record.Quick, time.Minute).Drivers.Descriptors; got != want {
			t.Errorf("%v a second gets %d connections, want %d", rate, got, want)
		}
	}
}
