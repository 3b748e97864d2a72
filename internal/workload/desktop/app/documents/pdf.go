package documents

import (
	"bytes"
	"fmt"
	"strings"

	"tilemark/internal/workload/desktop/wire"
	"tilemark/internal/workload/kit/datagen"
)

// Report returns a PDF of 30 pages, of which the first have a picture and a mark.
func Report(seed uint64) []byte {
	stream, d := datagen.New(seed, "report"), newPDF()
	for n := range 30 {
		var picture []byte
		content := prose(stream, 36)
		if n < wire.Series {
			picture = photograph(stream)
			content += patch(wire.PDFPage+wire.Mark(n)) + "q 280 0 0 210 490 130 cm /Picture Do Q\n"
		}
		d.page(content, picture)
	}
	return d.finish()
}

// Notice returns a PDF of one page, with a mark.
func Notice(seed uint64, mark wire.Mark) []byte {
	d := newPDF()
	d.page(prose(datagen.New(seed, "notice", int(mark)), 8)+patch(mark), nil)
	return d.finish()
}

func prose(stream datagen.Stream, lines int) string {
	text := bytes.NewBufferString("BT /Plain 10 Tf 12 TL 30 470 Td\n")
	for range lines {
		fmt.Fprintf(text, "(%s) '\n", strings.NewReplacer("(", "", ")", "", `\`, "").Replace(stream.Text(90)))
	}
	return text.String() + "ET\n"
}

func patch(mark wire.Mark) string {
	c := mark.Colour()
	return fmt.Sprintf("%.4f %.4f %.4f rg 670 370 100 100 re f\n", float64(c.R)/255, float64(c.G)/255, float64(c.B)/255)
}

// pdf holds the objects, of which the first two are the catalogue and the list of pages.
type pdf struct {
	objects, pages []string
}

func newPDF() *pdf { return &pdf{objects: []string{"<< /Type /Catalog /Pages 2 0 R >>", ""}} }

// add returns a reference to the object.
func (d *pdf) add(object string) string {
	d.objects = append(d.objects, object)
	return fmt.Sprint(len(d.objects), " 0 R")
}

func (d *pdf) stream(keys, content string) string {
	return d.add(fmt.Sprintf("<< %s /Length %d >>\nstream\n%s\nendstream", keys, len(content), content))
}

func (d *pdf) page(content string, picture []byte) {
	resources := "/Font << /Plain << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >>"
	if picture != nil {
		keys := fmt.Sprintf("/Subtype /Image /Width %d /Height %d "+
			"/ColorSpace /DeviceRGB /BitsPerComponent 8 /Filter /DCTDecode", photographWidth, photographHeight)
		resources += " /XObject << /Picture " + d.stream(keys, string(picture)) + " >>"
	}
	const page = "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 800 500] /Resources << %s >> /Contents %s >>"
	d.pages = append(d.pages, d.add(fmt.Sprintf(page, resources, d.stream("", content))))
}

func (d *pdf) finish() []byte {
	d.objects[1] = fmt.Sprintf("<< /Type /Pages /Count %d /Kids [%s] >>", len(d.pages), strings.Join(d.pages, " "))
	out := bytes.NewBufferString("%PDF-1.4\n")
	index := fmt.Appendf(nil, "xref\n0 %d\n0000000000 65535 f \n", len(d.objects)+1)
	for i, object := range d.objects {
		index = fmt.Appendf(index, "%010d 00000 n \n", out.Len())
		fmt.Fprintf(out, "%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	fmt.Fprintf(out, "%strailer\n<< /Size %d /Root 1 0 R >>\nstartxref\n%d\n%%%%EOF\n",
		index, len(d.objects)+1, out.Len())
	return out.Bytes()
}
