package app

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tilemark/internal/record"
	"tilemark/internal/workload/desktop/app/documents"
	"tilemark/internal/workload/desktop/wire"
)

// edited returns a document as an application would save it.
func edited(t *testing.T, document []byte, from, to string) []byte {
	original, err := zip.NewReader(bytes.NewReader(document), int64(len(document)))
	if err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, name := range []string{"content.xml", "meta.xml"} {
		content, _ := fs.ReadFile(original, name)
		file, _ := archive.Create(name)
		_, _ = strings.NewReplacer(from, to, ">"+documents.Generator+"<", ">Office<").WriteString(file, string(content))
	}
	_ = archive.Close()
	return out.Bytes()
}

func TestTheAuditFindsWhatWasTypedAndNothingElse(t *testing.T) {
	folder, text := t.TempDir(), documents.Text(1)
	typed := func(n int64) []byte {
		return edited(t, text, `<text:p text:style-name="Mark0"/>`, "<text:p><text:span>"+wire.Sentence(n)+"</text:span></text:p>")
	}
	for name, content := range map[string][]byte{
		"1-" + textFile: typed(123456), "2-" + textFile: typed(234567)[:2000], "3-" + slidesFile: documents.Slides(1), "4-" + slidesFile: edited(t, documents.Slides(1), "Slide0", "page1"),
		"5-" + sheetFile: edited(t, documents.Sheet(1), `office:value="0"/>`, "><text:p>345678</text:p></table:table-cell>"),
	} {
		if err := os.WriteFile(filepath.Join(folder, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	slides := record.Write{Kind: wire.SavedSlides}
	for _, c := range []struct {
		writes []record.Write
		lost   int
	}{
		{[]record.Write{{Kind: wire.SavedText, Value: 123456}, {Kind: wire.SavedNumber, Value: 345678}, slides, {Kind: wire.SavedText, Value: 9, Owner: 1}}, 0},
		{[]record.Write{{Kind: wire.SavedText, Value: 234567}, {Kind: wire.SavedNumber, Value: 123456}, {Kind: wire.SavedNumber, Value: 34567}}, 3},
		{[]record.Write{slides, slides}, 1},
	} {
		lost := 0
		findings, err := auditFolder(folder, 0, func(yield func(record.Write, error) bool) {
			for _, w := range c.writes {
				yield(w, nil)
			}
		}, func() { lost++ })
		if err != nil || lost != c.lost || len(findings) != min(1, c.lost) {
			t.Errorf("%+v: %d lost, %q, %v", c, lost, findings, err)
		}
	}
}
