// Package nbd speaks the Network Block Device protocol: the fixed newstyle handshake and simple replies, without TLS.
package nbd

import (
	"encoding/binary"
	"errors"
	"io"
	"syscall"
)

var be = binary.BigEndian

const (
	greetingMagic    = 0x4e42444d41474943 // NBDMAGIC
	optionMagic      = 0x49484156454f5054 // IHAVEOPT
	optionReplyMagic = 0x0003e889045565a9
	requestMagic     = 0x25609513
	replyMagic       = 0x67446698

	// The flags of the handshake, on both sides.
	fixedNewstyle, noZeroes = 1 << 0, 1 << 1
	// The flags of an export, and of a request.
	hasFlags, readOnly, sendsFlush, sendsFUA, multiConn = 1 << 0, 1 << 1, 1 << 2, 1 << 3, 1 << 8
	forceUnitAccess                                     = 1 << 0

	infoExport, infoBlockSize = 0, 3

	requestSize, replySize = 28, 16
	// Largest is the most that one request reads or writes.
	Largest = 32 << 20
	// longestOption has room for a name of 4,096 bytes.
	longestOption = 8 << 10
)

type option uint32

const (
	optionExportName option = 1
	optionAbort      option = 2
	optionList       option = 3
	optionInfo       option = 6
	optionGo         option = 7
)

type optionReply uint32

const (
	replyAck         optionReply = 1
	replyServer      optionReply = 2
	replyInfo        optionReply = 3
	replyError       optionReply = 1 << 31
	replyUnsupported             = replyError + 1
	replyPolicy                  = replyError + 2
	replyInvalid                 = replyError + 3
	replyUnknown                 = replyError + 6
)

type command uint16

const (
	commandRead command = iota
	commandWrite
	commandDisconnect
	commandFlush
)

// errorCode is the error in a reply. The numbers are the protocol's, and happen to be Linux's.
type errorCode uint32

const (
	codeIO      errorCode = 5
	codeInvalid errorCode = 22
	codeNoSpace errorCode = 28
)

func codeOf(err error) errorCode {
	switch {
	case err == nil:
		return 0
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT), errors.Is(err, syscall.EFBIG):
		return codeNoSpace
	}
	return codeIO
}

type request struct {
	flags   uint16
	command command
	cookie  uint64
	offset  uint64
	length  uint32
}

func (r request) encode() []byte {
	b := make([]byte, 0, requestSize)
	b = be.AppendUint32(b, requestMagic)
	b = be.AppendUint16(b, r.flags)
	b = be.AppendUint16(b, uint16(r.command))
	b = be.AppendUint64(b, r.cookie)
	b = be.AppendUint64(b, r.offset)
	return be.AppendUint32(b, r.length)
}

func decodeRequest(b []byte) (request, bool) {
	r := request{
		flags:   be.Uint16(b[4:]),
		command: command(be.Uint16(b[6:])),
		cookie:  be.Uint64(b[8:]),
		offset:  be.Uint64(b[16:]),
		length:  be.Uint32(b[24:]),
	}
	return r, be.Uint32(b) == requestMagic
}

func readFull(r io.Reader, size int) ([]byte, error) {
	b := make([]byte, size)
	_, err := io.ReadFull(r, b)
	return b, err
}
