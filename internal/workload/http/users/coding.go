package users

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/molecule-man/go-brrr"

	"tilemark/internal/driver/web"
)

// coding is a way in which a body is compressed.
type coding struct {
	name string
	// decode writes the plain form of a whole body, and stops at the writer's first error.
	decode func(d *decoders, to io.Writer, body []byte) error
}

var knownCodings = map[string]coding{
	"gzip":    {"gzip", (*decoders).gunzip},
	"x-gzip":  {"gzip", (*decoders).gunzip},
	"deflate": {"deflate", (*decoders).inflate},
	"br":      {"br", (*decoders).unbrotli},
	"zstd":    {"zstd", (*decoders).unzstd},
}

// mostCodings bounds how many are stacked on one body, as in curl.
const mostCodings = 5

// codingsOf returns a reply's codings, in the order in which they were applied. A name that is no known coding is
// passed over, since servers put things such as "UTF-8" there; unknown says whether there was one.
func codingsOf(e *web.Exchange) (codings []coding, unknown bool) {
	for _, field := range [...]string{web.ContentEncoding, web.TransferCoding} {
		for _, f := range e.Reply {
			if f.Name != field {
				continue
			}
			for name := range strings.SplitSeq(strings.ToLower(f.Value), ",") {
				name = strings.TrimSpace(name)
				if c, known := knownCodings[name]; known {
					codings = append(codings, c)
				} else if name != "" && name != "identity" && name != "none" {
					unknown = true
				}
			}
		}
	}
	return codings, unknown
}

// decoders holds one decoder of each kind that has been needed, since each is costly to make.
type decoders struct {
	source bytes.Reader
	buffer [32 << 10]byte
	gzip   gzip.Reader
	flate  io.ReadCloser
	zlib   io.ReadCloser
	brotli *brrr.Reader
	zstd   *zstd.Decoder
}

var idleDecoders = sync.Pool{New: func() any { return new(decoders) }}

func (c coding) decodeTo(to io.Writer, body []byte) error {
	if len(body) == 0 { // servers name a coding even for no body
		return nil
	}
	d := idleDecoders.Get().(*decoders)
	defer idleDecoders.Put(d)
	d.source.Reset(body)
	defer d.source.Reset(nil)
	return c.decode(d, to, body)
}

func (d *decoders) copy(to io.Writer, from io.Reader) error {
	_, err := io.CopyBuffer(to, from, d.buffer[:])
	return err
}

// gunzip decodes every member, and ignores what follows them, such as a newline that a script added.
// Like curl, it also takes a body that is called gzip and is deflate.
func (d *decoders) gunzip(to io.Writer, body []byte) error {
	magic := []byte("\x1f\x8b")
	if !bytes.HasPrefix(body, magic) {
		return d.inflate(to, body)
	}
	for {
		if err := d.gzip.Reset(&d.source); err != nil {
			return err
		}
		d.gzip.Multistream(false)
		if err := d.copy(to, &d.gzip); err != nil {
			return err
		}
		if !bytes.HasPrefix(body[len(body)-d.source.Len():], magic) {
			return nil
		}
	}
}

// inflate takes "deflate" with the zlib wrapper that the standard asks for, or without it, as some servers send it.
func (d *decoders) inflate(to io.Writer, body []byte) (err error) {
	if d.zlib == nil {
		d.zlib, err = zlib.NewReader(&d.source)
	} else {
		err = d.zlib.(zlib.Resetter).Reset(&d.source, nil)
	}
	if err == nil {
		return d.copy(to, d.zlib)
	}
	if !errors.Is(err, zlib.ErrHeader) {
		return err
	}
	d.source.Reset(body)
	if d.flate == nil {
		d.flate = flate.NewReader(&d.source)
	} else if err := d.flate.(flate.Resetter).Reset(&d.source, nil); err != nil {
		return err
	}
	return d.copy(to, d.flate)
}

func (d *decoders) unbrotli(to io.Writer, _ []byte) error {
	if d.brotli == nil {
		d.brotli = brrr.NewReader(&d.source)
	} else {
		d.brotli.Reset(&d.source)
	}
	return d.copy(to, d.brotli)
}

// largestWindow bounds the memory that a zstd body can ask for. It is the reference library's bound, and so curl's.
const largestWindow = 128 << 20

func (d *decoders) unzstd(to io.Writer, _ []byte) (err error) {
	if d.zstd == nil {
		d.zstd, err = zstd.NewReader(&d.source,
			zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(largestWindow))
	} else {
		err = d.zstd.Reset(&d.source)
	}
	if err != nil {
		return err
	}
	return d.copy(to, d.zstd)
}
