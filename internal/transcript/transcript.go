// Package transcript shows what one user did, request by request, with its secrets masked.
package transcript

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"tilemark/internal/report/phrase"
	"tilemark/internal/workload"
)

// Transcript writes the operations of some users.
type Transcript struct {
	out *bufio.Writer
	// full shows every header, and bodies as they are.
	full          bool
	mask          *mask
	tried, failed int
	lastHeader    []workload.Pair
}

// New returns an empty transcript. redact removes the secrets that the study knows of.
func New(w io.Writer, redact func(string) string, full bool) *Transcript {
	return &Transcript{out: bufio.NewWriter(w), full: full, mask: newMask(redact)}
}

// Failed reports whether any operation has.
func (t *Transcript) Failed() bool { return t.failed > 0 }

// Show writes what the user of an instance did.
func (t *Transcript) Show(instance string, all []workload.Tried) {
	t.mask.learn(all)
	if t.tried > 0 || strings.Contains(instance, "/") {
		t.lines("", instance)
	}
	for i, op := range all {
		t.tried++
		t.lines("", fmt.Sprintf("%d. %s", i+1, op.Operation))
		for n, exchange := range op.Exchanges {
			t.exchange(exchange, op.Failure != "" && n == len(op.Exchanges)-1)
		}
		for _, captured := range op.Captured {
			t.lines("   ", "captured "+t.mask.variable(captured))
		}
		if op.Failure != "" {
			t.failed++
			t.lines("   ", "FAILED: "+t.mask.known(op.Failure))
		}
		t.lines("", "")
	}
	_ = t.out.Flush() // Close returns the error
}

// telling are the fields of a reply that are always shown.
var telling = []string{"content-type", "location", "set-cookie", "www-authenticate", "retry-after"}

// routine matches the fields of a request that are shown only where they differ from those of the last.
var routine = regexp.MustCompile(`^(accept.*|user-agent)$`)

func (t *Transcript) exchange(e workload.Exchange, failed bool) {
	t.lines("   > ", e.Method+" "+t.mask.text(e.URL))
	for _, field := range e.Request.Header {
		if t.full || !routine.MatchString(field.Name) || !slices.Contains(t.lastHeader, field) {
			t.lines("   > ", t.mask.field(field))
		}
	}
	t.lastHeader = e.Request.Header
	t.lines("   > ", t.excerpt(e.Request, longExcerpt))
	if e.Status == 0 {
		return
	}
	took := e.Took.Round(10 * time.Microsecond)
	t.lines("   < ", fmt.Sprintf("%d %s, in %v", e.Status, cmp.Or(http.StatusText(e.Status), "(unknown)"), took))
	for _, field := range e.Reply.Header {
		if t.full || failed || slices.Contains(telling, field.Name) {
			t.lines("   < ", t.mask.field(field))
		}
	}
	length := shortExcerpt
	if failed {
		length = longExcerpt
	}
	t.lines("   < ", t.excerpt(e.Reply, length))
}

// ShowLog writes the end of a server's output, which often says why it refused a request.
func (t *Transcript) ShowLog(server string, log []byte) {
	const most = 10
	if lines := phrase.Lines(t.mask.text(string(log))); len(log) > 0 {
		t.lines("", "The output of "+server+" ends:")
		t.lines("   ", strings.Join(lines[max(0, len(lines)-most):], "\n"))
		t.lines("", "")
	}
}

// Close sums up, and returns any error in writing.
func (t *Transcript) Close() error {
	if operations := english.Plural(t.tried, "operation", ""); t.Failed() {
		t.lines("", fmt.Sprintf("%d of %s failed.", t.failed, operations))
	} else {
		t.lines("", operations+" succeeded.")
	}
	return t.out.Flush()
}

// lines writes a text, which may be a server's, without anything that a terminal would act on.
func (t *Transcript) lines(prefix, text string) {
	if text == "" && prefix != "" {
		return
	}
	for _, line := range phrase.Lines(text) {
		fmt.Fprintln(t.out, prefix+line)
	}
}
