package web

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// h2reader is the goroutine that reads a connection's frames.
type h2reader struct {
	*h2conn
	decoder *hpack.Decoder
	// uncredited counts the bytes received that have not been given back to the server's window.
	uncredited int64
	// goAwayErr is the error that the server gave for ending the connection, if any.
	goAwayErr error

	// The header being read.
	endsStream bool
	size       int
	status     int
	declared   int64
	fields     []Field
}

func newH2reader(c *h2conn) *h2reader {
	r := &h2reader{h2conn: c}
	r.decoder = hpack.NewDecoder(4096, r.field)
	r.decoder.SetMaxStringLength(largestHeader)
	return r
}

func (r *h2reader) run() {
	for {
		if err := r.readFrame(); err != nil {
			r.fail(cmp.Or(r.goAwayErr, err))
			return
		}
	}
}

func (r *h2reader) readFrame() error {
	header, err := r.framer.ReadFrameHeader()
	if err != nil {
		return err
	}
	if header.Type == http2.FrameData {
		return r.data(header)
	}
	frame, err := r.framer.ReadFrameForHeader(header)
	if err != nil {
		return err
	}
	switch f := frame.(type) {
	case *http2.HeadersFrame:
		r.endsStream, r.size, r.status, r.declared = f.StreamEnded(), 0, 0, -1
		return r.header(f.StreamID, f.HeaderBlockFragment(), f.HeadersEnded())
	case *http2.ContinuationFrame:
		return r.header(f.StreamID, f.HeaderBlockFragment(), f.HeadersEnded())
	case *http2.SettingsFrame:
		return r.settings(f)
	case *http2.WindowUpdateFrame:
		r.widen(f.StreamID, int64(f.Increment))
	case *http2.PingFrame:
		if !f.IsAck() {
			r.control(func() { _ = r.framer.WritePing(true, f.Data) })
		}
	case *http2.RSTStreamFrame:
		r.streamReset(f)
	case *http2.GoAwayFrame:
		r.goAway(f)
	case *http2.PushPromiseFrame:
		return errors.New("the server pushed a stream, though push is off")
	}
	return nil
}

func (r *h2reader) field(f hpack.HeaderField) {
	r.size += int(f.Size())
	switch f.Name {
	case ":status":
		r.status, _ = strconv.Atoi(f.Value) // what is no number stays 0, and is refused in header
	case "content-length":
		if n, err := strconv.ParseInt(f.Value, 10, 64); err == nil {
			r.declared = n
		}
	}
	if r.size <= largestHeader {
		r.fields = append(r.fields, Field{f.Name, f.Value})
	}
}

func (r *h2reader) header(id uint32, fragment []byte, last bool) error {
	if _, err := r.decoder.Write(fragment); err != nil {
		return err
	}
	// Each frame counts for a little, so that endless empty ones are bounded too.
	r.size += 32
	if r.size > largestHeader {
		return errHeaderTooLarge
	}
	if !last {
		return nil
	}
	if err := r.decoder.Close(); err != nil {
		return err
	}
	r.mu.Lock()
	// An interim reply and a trailer are passed over.
	if s := r.find(id); s != nil && s.exchange.Status == 0 && r.status >= 200 {
		s.exchange.Status = r.status
		if s.exchange.replyHasBody() {
			s.declared = r.declared
		}
		for _, f := range r.fields {
			if s.exchange.KeepAll || slices.Contains(s.exchange.Keep, f.Name) {
				s.exchange.Reply = append(s.exchange.Reply, f)
			}
		}
	}
	r.mu.Unlock()
	clear(r.fields)
	r.fields = r.fields[:0]
	if r.endsStream {
		r.end(id, nil)
	}
	return nil
}

// data passes a frame to its stream's sink through a borrowed buffer. The
// framer would keep a buffer of that size for the life of the connection.
func (r *h2reader) data(header http2.FrameHeader) error {
	buffer := chunks.Get().(*chunk)
	defer chunks.Put(buffer)
	payload := buffer[:header.Length]
	if _, err := io.ReadFull(r.in, payload); err != nil {
		return err
	}
	if header.Flags.Has(http2.FlagDataPadded) {
		if len(payload) == 0 || int(payload[0]) >= len(payload) {
			return errors.New("the server sent a frame with impossible padding")
		}
		payload = payload[1 : len(payload)-int(payload[0])]
	}
	credit, err := r.deliver(header, payload)
	if err != nil || header.Flags.Has(http2.FlagDataEndStream) {
		r.end(header.StreamID, err)
	}
	if err != nil {
		r.reset(header.StreamID)
	} else if credit > 0 {
		r.control(func() { _ = r.framer.WriteWindowUpdate(header.StreamID, uint32(credit)) })
	}
	r.uncredited += int64(header.Length)
	if r.uncredited > receiveWindow/2 {
		r.control(func() { _ = r.framer.WriteWindowUpdate(0, uint32(r.uncredited)) })
		r.uncredited = 0
	}
	return nil
}

// deliver returns how many bytes to give back to the stream's window.
func (r *h2reader) deliver(header http2.FrameHeader, payload []byte) (credit int64, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.find(header.StreamID)
	if s == nil {
		return 0, nil
	}
	s.received += int64(len(payload))
	err = s.exchange.deliver(payload, s.received)
	s.credited -= int64(header.Length) - int64(len(payload)) // padding uses the window too
	if s.received-s.credited > receiveWindow/2 {
		credit, s.credited = s.received-s.credited, s.received
	}
	return credit, err
}

// end finishes a stream. One that the server ended in good order must be whole.
func (r *h2reader) end(id uint32, err error) {
	r.mu.Lock()
	s := r.find(id)
	unsent := s != nil && len(s.unsent) > 0
	if s != nil {
		switch {
		case err != nil:
		case s.exchange.Status == 0:
			err = errors.New("the reply has no status")
		case s.declared >= 0 && s.received != s.declared:
			err = fmt.Errorf("the reply declared %d bytes and had %d", s.declared, s.received)
		}
		r.finish(s, err)
	}
	r.mu.Unlock()
	if unsent && err == nil {
		r.reset(id)
	}
	r.closeIfDrained()
}

func (r *h2reader) settings(f *http2.SettingsFrame) (err error) {
	if f.IsAck() {
		return nil
	}
	r.control(func() {
		err = f.ForeachSetting(func(setting http2.Setting) error {
			switch setting.ID {
			case http2.SettingHeaderTableSize:
				r.encoder.SetMaxDynamicTableSize(setting.Val)
			case http2.SettingInitialWindowSize:
				r.resizeStreams(int64(setting.Val))
			default:
			}
			return setting.Valid()
		})
		_ = r.framer.WriteSettingsAck()
	})
	return err
}

func (r *h2reader) resizeStreams(window int64) {
	r.mu.Lock()
	for _, s := range r.streams {
		s.window += window - r.streamWindow
	}
	r.streamWindow = window
	r.mu.Unlock()
	r.widen(0, 0)
}

// widen adds to a stream's sending window, or for stream 0 to the connection's, and wakes the senders.
func (r *h2reader) widen(id uint32, by int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if id == 0 {
		r.window += by
	} else if s := r.find(id); s != nil {
		s.window += by
	}
	if r.widened != nil {
		close(r.widened)
		r.widened = nil
	}
}

func (r *h2reader) streamReset(f *http2.RSTStreamFrame) {
	err := fmt.Errorf("the server reset the stream: %v", f.ErrCode)
	r.mu.Lock()
	switch s := r.find(f.StreamID); {
	case s == nil:
	case f.ErrCode == http2.ErrCodeRefusedStream:
		r.markUnprocessed(s, err)
	case f.ErrCode == http2.ErrCodeNo && s.declared >= 0 && s.received == s.declared:
		r.finish(s, nil) // the reply is whole, and the server wants no more of the request
	default:
		r.finish(s, err)
	}
	r.mu.Unlock()
	r.closeIfDrained()
}

// goAway gives back the streams that the server did not take, whatever its reason. It may still answer the others.
func (r *h2reader) goAway(f *http2.GoAwayFrame) {
	why := fmt.Errorf("the server ended the connection: %v", f.ErrCode)
	if f.ErrCode != http2.ErrCodeNo {
		r.goAwayErr = why
	}
	r.mu.Lock()
	r.retired = true
	for _, s := range slices.Clone(r.streams) {
		if s.id > f.LastStreamID {
			r.markUnprocessed(s, why)
		}
	}
	r.mu.Unlock()
	r.closeIfDrained()
}
