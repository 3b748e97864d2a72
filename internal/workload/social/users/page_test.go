package users

import (
	"reflect"
	"testing"

	"tilemark/internal/workload"
)

const sample = `<link rel="canonical" href="/towns/1"><body data-viewer="ann"><a class="viewer" href="/people/9">Ann</a><h1>Tea &amp; cake</h1>
<img src="/images/7/thumbnail.jpg" data-bytes="3000" data-crc="4000000000" alt=""><a href="/events/7">A walk</a>
<a href="/people/8">Bob</a><a data-uses="12" href="/towns/1/tags/jazz" class="weight2">jazz</a></html>`

func TestScanningFindsTheMarks(t *testing.T) {
	want := page{
		html: markup(sample), path: "/towns/1", viewer: "ann", heading: "Tea &amp; cake",
		events: []link{{"/events/7", "A walk"}}, people: []link{{"/people/8", "Bob"}},
		cloud:  []tag{{link{"/towns/1/tags/jazz", "jazz"}, 12}},
		images: []workload.Image{{URL: "/images/7/thumbnail.jpg", Bytes: 3000, CRC: 4000000000}},
	}
	if got, err := scan(markup(sample)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for length := range len(sample) {
		if _, err := scan(markup(sample[:length])); err == nil {
			t.Errorf("the first %d bytes pass as a page", length)
		}
		_, _ = scan(markup(sample[:length] + "</html>")) // must not panic within any mark
	}
}
