package libvirt

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"sync"
	"syscall"

	rpc "github.com/digitalocean/go-libvirt"
)

// procedure is a call's number in libvirt's remote protocol.
type procedure uint32

const (
	procOpen       procedure = 1
	procVersion    procedure = 4
	procDestroy    procedure = 12
	procLookUp     procedure = 23
	procResume     procedure = 28
	procHostname   procedure = 59
	procBlockStats procedure = 64
	procAuthList   procedure = 66
	procLibVersion procedure = 157
	procState      procedure = 212
	procJobStats   procedure = 298
	procBegin      procedure = 302
	procPrepare    procedure = 303
	procPerform    procedure = 305
	procFinish     procedure = 306
	procConfirm    procedure = 307
)

// fakeAnswer is a call's result, or its error. With hangUp the daemon ends the connection and says nothing.
type fakeAnswer struct {
	result []byte
	err    *rpc.Error
	hangUp bool
}

// fakeDaemon answers calls as its functions say, and any others with zeroes.
type fakeDaemon struct {
	mu      sync.Mutex
	answers map[procedure]func() fakeAnswer
	// calls holds the arguments of each procedure's last call.
	calls map[procedure][]byte
	down  bool
	dials int
}

func newFakeDaemon() *fakeDaemon {
	return &fakeDaemon{answers: map[procedure]func() fakeAnswer{}, calls: map[procedure][]byte{}}
}

func (d *fakeDaemon) on(call procedure, answer func() fakeAnswer) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.answers[call] = answer
}

func (d *fakeDaemon) always(call procedure, answer fakeAnswer) {
	d.on(call, func() fakeAnswer { return answer })
}

func (d *fakeDaemon) called(call procedure) (arguments []byte, called bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	arguments, called = d.calls[call]
	return arguments, called
}

func (d *fakeDaemon) setDown(down bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.down = down
}

func (d *fakeDaemon) dial(context.Context) (stream, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.dials++
	if d.down {
		return stream{}, syscall.ECONNREFUSED
	}
	ours, theirs := net.Pipe()
	go d.serve(theirs)
	return stream{Conn: ours}, nil
}

func (d *fakeDaemon) host(uri string) *host {
	return &host{uri: uri, connections: connections{dial: d.dial}}
}

func (d *fakeDaemon) serve(conn net.Conn) {
	defer conn.Close()
	var header struct{ Length, Program, Version, Procedure, Type, Serial, Status uint32 }
	size := uint32(binary.Size(header))
	for binary.Read(conn, binary.BigEndian, &header) == nil {
		arguments := make([]byte, header.Length-size)
		_, _ = io.ReadFull(conn, arguments) // the next read fails too
		d.mu.Lock()
		d.calls[procedure(header.Procedure)] = arguments
		respond := d.answers[procedure(header.Procedure)]
		d.mu.Unlock()
		answer := fakeAnswer{result: make([]byte, 64)}
		if respond != nil {
			answer = respond()
		}
		if answer.hangUp {
			return
		}
		if answer.err != nil {
			header.Status = 1
			answer.result = slices.Concat(xdrWords(answer.err.Code, 0, 1), xdrText(answer.err.Message), xdrWords(0))
		}
		header.Length, header.Type = size+uint32(len(answer.result)), 1
		reply, _ := binary.Append(nil, binary.BigEndian, header)
		_, _ = conn.Write(append(reply, answer.result...))
	}
}

func xdrWords(words ...uint32) []byte {
	encoded, _ := binary.Append(nil, binary.BigEndian, words)
	return encoded
}

func xdrText(text string) []byte {
	return append(append(xdrWords(uint32(len(text))), text...), make([]byte, -len(text)&3)...)
}

func fails(code rpc.ErrorNumber, message string) fakeAnswer {
	return fakeAnswer{err: &rpc.Error{Code: uint32(code), Message: message}}
}
