package app

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapserver"
)

// recordBytes keeps TLS records small. A client's buffer stays as large as the largest that it has met.
const recordBytes = 4096

func (s *session) Fetch(w *imapserver.FetchWriter, set imap.NumSet, options *imap.FetchOptions) error {
	if len(options.BinarySection)+len(options.BinarySectionSize) > 0 {
		return no(imap.ResponseCodeCannot, "BINARY is not offered")
	}
	chosen, err := s.choose(set)
	if err != nil {
		return err
	}
	marksSeen := func(section *imap.FetchItemBodySection) bool { return !section.Peek }
	reads := slices.ContainsFunc(options.BodySection, marksSeen)
	if reads && !s.view.readOnly {
		if err := s.changeFlags(chosen, flagChange{add: seen}, false); err != nil {
			return err
		}
	}
	buffer := borrowBuffer()
	want := extentFor(options)
	defer buffers.Put(buffer)
	for _, i := range chosen {
		it := &s.view.items[i]
		if err := s.load(it, want, buffer); err != nil {
			return err
		}
		if it.gone {
			continue
		}
		reply := w.CreateMessage(sequence(i))
		if err := errors.Join(describe(reply, it, options, buffer.Bytes()), reply.Close()); err != nil {
			return err
		}
	}
	return nil
}

// load reads an item's message into a buffer, or finds that it has gone.
func (s *session) load(it *item, want extent, buffer *bytes.Buffer) error {
	if want == nothing {
		return nil
	}
	there, err := found(s.app.load(s.view.epoch, s.view.folder, it.entry, want, buffer))
	it.gone = !there && err == nil
	return s.clientError("reading a message", err)
}

func extentFor(options *imap.FetchOptions) extent {
	beyondHeader := func(section *imap.FetchItemBodySection) bool {
		return section.Specifier != imap.PartSpecifierHeader || len(section.Part) > 0
	}
	switch {
	case options.BodyStructure != nil || slices.ContainsFunc(options.BodySection, beyondHeader):
		return whole
	case options.Envelope || len(options.BodySection) > 0:
		return headerOnly
	default:
		return nothing
	}
}

func describe(reply *imapserver.FetchResponseWriter, it *item, options *imap.FetchOptions, message []byte) error {
	if options.UID {
		reply.WriteUID(it.uid)
	}
	if options.Flags || it.flagsChanged {
		reply.WriteFlags(it.flags.names())
		it.flagsChanged = false
	}
	if options.RFC822Size {
		reply.WriteRFC822Size(int64(it.bytes))
	}
	if options.InternalDate {
		reply.WriteInternalDate(time.Unix(it.received, 0).UTC())
	}
	if options.Envelope {
		reply.WriteEnvelope(imapserver.ExtractEnvelope(headerOf(message)))
	}
	if options.BodyStructure != nil {
		reply.WriteBodyStructure(imapserver.ExtractBodyStructure(bytes.NewReader(message)))
	}
	for _, section := range options.BodySection {
		data := sectionOf(message, section)
		literal := reply.WriteBodySection(section, int64(len(data)))
		for record := range slices.Chunk(data, recordBytes) {
			if _, err := literal.Write(record); err != nil {
				return errors.Join(err, literal.Close())
			}
		}
		if err := literal.Close(); err != nil {
			return err
		}
	}
	return nil
}

// sectionOf returns a part of a message. The whole is never parsed, so it is byte for byte what arrived.
func sectionOf(message []byte, section *imap.FetchItemBodySection) []byte {
	if section.Specifier != imap.PartSpecifierNone || len(section.Part) > 0 {
		return imapserver.ExtractBodySection(bytes.NewReader(message), section)
	}
	if partial := section.Partial; partial != nil {
		message = message[min(partial.Offset, int64(len(message))):]
		message = message[:min(partial.Size, int64(len(message)))]
	}
	return message
}
