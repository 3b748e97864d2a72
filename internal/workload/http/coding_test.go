package http_test

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/molecule-man/go-brrr"
)

// pack compresses a body with each of the codings in turn.
func pack(body []byte, codings ...string) []byte {
	for _, coding := range codings {
		var out bytes.Buffer
		var w io.WriteCloser
		switch coding {
		case "gzip":
			w = gzip.NewWriter(&out)
		case "zlib":
			w = zlib.NewWriter(&out)
		case "raw":
			w, _ = flate.NewWriter(&out, flate.BestSpeed)
		case "br":
			w, _ = brrr.NewWriter(&out, 1)
		default:
			w, _ = zstd.NewWriter(&out)
		}
		_, _ = w.Write(body)
		w.Close()
		body = out.Bytes()
	}
	return body
}

func TestContentIsCheckedAcrossPiecesAndEncodings(t *testing.T) {
	document := []byte(`{"pad": "` + strings.Repeat("x", 100_000) + `", "word": "needle"}`)
	zipped, zeros := pack(document, "gzip"), make([]byte, 17<<20)
	cut := func(body []byte) []byte { return body[:len(body)-3] }
	replies := []struct {
		// A bar parts the values of several fields.
		encoding string
		body     []byte
		failure  string
	}{
		{"", nil, ""}, // in pieces
		{"gzip", zipped, ""},
		{"X-GZip", append(slices.Clip(zipped), '\n'), ""},
		{"gzip", append(pack(document[:9], "gzip"), pack(document[9:], "gzip")...), ""},
		{"gzip", pack(document, "zlib"), ""},
		{"deflate", pack(document, "zlib"), ""},
		{"deflate", pack(document, "raw"), ""},
		{"br", pack(document, "br"), ""},
		{"zstd", pack(document, "zstd"), ""},
		{"gzip, identity,br", pack(document, "gzip", "br"), ""},
		{"zstd|deflate", pack(document, "zstd", "raw"), ""},
		{"UTF-8", document, ""},
		{"gzip", cut(zipped), "cannot be decoded as gzip"},
		{"deflate", cut(pack(document, "raw")), "cannot be decoded as deflate"},
		{"br", cut(pack(document, "br")), "cannot be decoded as br"},
		{"zstd", cut(pack(document, "zstd")), "cannot be decoded as zstd"},
		{"gzip", pack(zeros, "gzip"), "over the limit of 16 MiB"},
		{"br", pack(zeros, "br"), "over the limit of 16 MiB"},
		{"zstd", pack(zeros, "zstd"), "over the limit of 16 MiB"},
		{"gzip, zstd", pack(zeros, "zstd"), "over the limit of 2.0 MiB"},
		{strings.Repeat("gzip,", 6), zipped, "more than 5 codings"},
		{"compress", []byte("\x1f\x9d"), `an unknown encoding, and does not contain "needle"`},
		{"gzip", pack([]byte("hay"), "gzip"), `the reply does not contain "needle"`},
	}
	// Some decoders keep channels in a pool, so this runs in real time.
	dial := inMemory(t, func(w http.ResponseWriter, r *http.Request) {
		var n int
		if _, _ = fmt.Sscanf(r.URL.Path, "/%d", &n); n > 0 {
			w.Header()["Content-Encoding"] = strings.Split(replies[n].encoding, "|")
			_, _ = w.Write(replies[n].body)
			return
		}
		for _, piece := range []string{`{"word": "ne`, "e", "dl", `e"}`} {
			fmt.Fprint(w, piece)
			w.(http.Flusher).Flush()
		}
	})
	keys := "connections: 1\n  timeout: 1m\n  journey:"
	for n, reply := range replies {
		keys += fmt.Sprintf("\n    - path: /%d\n      expect: {contains: [needle, word]}", n)
		if reply.failure == "" {
			keys += "\n      capture: {w: {json: word}}"
		}
	}
	// Each is decoded twice, since decoders are used again.
	step := run(t, shop(keys, fmt.Sprintf("{rate: %d}", 2*len(replies)), "1s"), nil, dial)
	for n, reply := range replies {
		op := step.Operations[n]
		failed := op.Failed == 2 && reply.failure != "" && strings.Contains(op.Failures[0].Example, reply.failure)
		if !failed && (reply.failure != "" || op.OK != 2) {
			t.Errorf("reply %d, in %q: %d ok and %+v, want %q", n, reply.encoding, op.OK, op.Failures, reply.failure)
		}
	}
}
