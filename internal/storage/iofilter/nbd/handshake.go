package nbd

import (
	"cmp"
	"slices"
)

const exportFlags = hasFlags | sendsFlush | sendsFUA | multiConn

// negotiate returns nil once the session has an export.
func (s *Server) negotiate(c *session) error {
	greeting := be.AppendUint64(nil, greetingMagic)
	greeting = be.AppendUint64(greeting, optionMagic)
	greeting = be.AppendUint16(greeting, fixedNewstyle|noZeroes)
	if _, err := c.conn.Write(greeting); err != nil {
		return err
	}
	answer, err := readFull(c.in, 4)
	if err != nil {
		return err
	}
	flags := be.Uint32(answer)
	if flags&^(fixedNewstyle|noZeroes) != 0 {
		return protocolError("the client does not speak NBD")
	}
	for c.export == nil {
		header, err := readFull(c.in, 16)
		if err != nil {
			return err
		} else if be.Uint64(header) != optionMagic || be.Uint32(header[12:]) > longestOption {
			return protocolError("a malformed option")
		}
		data, err := readFull(c.in, int(be.Uint32(header[12:])))
		if err != nil {
			return err
		}
		answer, ending := s.answer(c, option(be.Uint32(header[8:])), data, flags)
		if _, err := c.conn.Write(answer); err != nil || ending != nil {
			return cmp.Or(ending, err)
		}
	}
	return nil
}

func (o option) reply(kind optionReply, data []byte) []byte {
	header := be.AppendUint32(be.AppendUint32(be.AppendUint64(nil, optionReplyMagic), uint32(o)), uint32(kind))
	return append(be.AppendUint32(header, uint32(len(data))), data...)
}

func (e *export) describe(b []byte) []byte {
	return be.AppendUint16(be.AppendUint64(b, uint64(e.size)), exportFlags)
}

// answer returns the replies to an option, and an error if the session ends with them.
func (s *Server) answer(c *session, o option, data []byte, flags uint32) ([]byte, error) {
	switch o {
	case optionExportName:
		e, padding := s.find(c, string(data), true), 124
		if e == nil {
			return nil, protocolError("there is no such export")
		} else if flags&noZeroes != 0 {
			padding = 0
		}
		return append(e.describe(nil), make([]byte, padding)...), nil
	case optionAbort:
		return o.reply(replyAck, nil), errAborted
	case optionList:
		if len(data) > 0 {
			return o.reply(replyInvalid, nil), nil
		}
		return s.list(), nil
	case optionInfo, optionGo:
		name, ok := nameIn(data)
		if !ok {
			return o.reply(replyInvalid, nil), nil
		}
		e := s.find(c, name, o == optionGo)
		if e == nil {
			return o.reply(replyUnknown, []byte("there is no such export")), nil
		}
		info := e.describe(be.AppendUint16(nil, infoExport))
		sizes := be.AppendUint16(nil, infoBlockSize)
		sizes = be.AppendUint32(sizes, 1)    // the minimum
		sizes = be.AppendUint32(sizes, 4096) // the preferred size
		sizes = be.AppendUint32(sizes, Largest)
		return slices.Concat(o.reply(replyInfo, info), o.reply(replyInfo, sizes), o.reply(replyAck, nil)), nil
	default:
		return o.reply(replyUnsupported, nil), nil
	}
}

// nameIn reads a name with its length, and checks the counted list of words that follows it.
func nameIn(data []byte) (string, bool) {
	if len(data) < 6 || uint64(be.Uint32(data)) > uint64(len(data)-6) {
		return "", false
	}
	end := 4 + int(be.Uint32(data))
	return string(data[4:end]), len(data) == end+2+2*int(be.Uint16(data[end:]))
}

func (s *Server) list() (replies []byte) {
	if s.Private {
		return optionList.reply(replyPolicy, nil)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.exports {
		name := append(be.AppendUint32(nil, uint32(len(e.name))), e.name...)
		replies = append(replies, optionList.reply(replyServer, name)...)
	}
	return append(replies, optionList.reply(replyAck, nil)...)
}
