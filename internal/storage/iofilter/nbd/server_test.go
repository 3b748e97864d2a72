package nbd

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

const diskSize = 1 << 20

// array panics if it is asked for what lies outside it.
type array struct {
	mu      sync.Mutex
	data    []byte
	flushes int
}

func (a *array) Read(p []byte, offset int64) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	copy(p, a.data[offset:][:len(p)])
	return nil
}

func (a *array) Write(p []byte, offset int64) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	copy(a.data[offset:][:len(p)], p)
	return nil
}

func (a *array) Flush() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.flushes++
	return nil
}

// faulty fails its flushes.
type faulty struct {
	Device
	flush func() error
}

func (f faulty) Flush() error { return f.flush() }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// site is a server with the export "disk".
type site struct {
	*Server
	disk    *array
	address string
}

func newSite(t testing.TB, private bool) site {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	s := site{&Server{Log: slog.New(slog.DiscardHandler), Private: private}, &array{data: make([]byte, diskSize)}, listener.Addr().String()}
	s.Add("disk", diskSize, s.disk)
	s.Listen(listener)
	t.Cleanup(s.Close)
	return s
}

func (s site) dial(t testing.TB, name string) *Client {
	t.Helper()
	c, err := Dial(Address{"tcp", s.address, name})
	must(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

// talk returns what follows the greeting, until the server ends the connection. With hangUp, the client ends its side first.
func (s site) talk(t testing.TB, said []byte, hangUp bool) []byte {
	t.Helper()
	conn, err := net.Dial("tcp", s.address)
	must(t, err)
	defer conn.Close()
	must(t, conn.SetDeadline(time.Now().Add(handshakeTime/2)))
	_, err = readFull(conn, 18)
	must(t, err)
	if _, _ = conn.Write(said); hangUp { // the server may have gone already
		_ = conn.(*net.TCPConn).CloseWrite()
	}
	heard, err := io.ReadAll(conn)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal("the server kept the connection")
	}
	return heard
}

func roundTrip(c *Client, value byte, offset int64, length int) error {
	sent, found := bytes.Repeat([]byte{value}, length), make([]byte, length)
	if err := errors.Join(c.Write(sent, offset), c.Flush(), c.Read(found, offset)); err != nil || bytes.Equal(sent, found) {
		return err
	}
	return fmt.Errorf("%d bytes at %d differ", length, offset)
}

func optionOf(o option, data string) []byte {
	return append(be.AppendUint32(be.AppendUint32(be.AppendUint64(nil, optionMagic), uint32(o)), uint32(len(data))), data...)
}

var (
	hello   = be.AppendUint32(nil, fixedNewstyle|noZeroes)
	entered = slices.Concat(hello, optionOf(optionExportName, "disk"))
	goodbye = request{command: commandDisconnect}.encode()

	malformed = map[string][]byte{
		"another protocol":          []byte("GET / HTTP/1.1\r\n\r\n"),
		"an option's magic":         slices.Concat(hello, make([]byte, 16)),
		"an endless option":         slices.Concat(hello, optionOf(optionGo, "")[:12], []byte{255, 255, 255, 255}),
		"an unknown export":         slices.Concat(hello, optionOf(optionExportName, "other")),
		"a request's magic":         slices.Concat(entered, make([]byte, requestSize)),
		"a write of four gibibytes": slices.Concat(entered, request{command: commandWrite, length: 1<<32 - 1}.encode()),
	}
)

func TestManyRequestsShareAConnection(t *testing.T) {
	c := newSite(t, false).dial(t, "")
	var group errgroup.Group
	for i := range 64 {
		group.Go(func() (err error) {
			for round := 0; round < 10 && err == nil; round++ {
				err = roundTrip(c, byte(i+round), int64(i)*16_001, 1+250*i)
			}
			return err
		})
	}
	if must(t, group.Wait()); c.Size != diskSize {
		t.Errorf("the size is %d", c.Size)
	}
}

func TestMalformedInputDropsOnlyItsOwnConnection(t *testing.T) {
	s := newSite(t, false)
	bystander := s.dial(t, "disk")
	for name, said := range malformed {
		t.Run(name, func(t *testing.T) {
			s.talk(t, said, false)
			must(t, roundTrip(bystander, 1, 0, 100))
		})
	}
	s.talk(t, slices.Concat(entered, request{command: commandWrite, length: 100}.encode(), make([]byte, 99)), true)
	found := make([]byte, 100)
	if must(t, bystander.Read(found, 0)); bytes.Count(found, []byte{1}) != 100 {
		t.Error("a write that came only in part was done")
	}
}

func TestBadOptionsAreAnswered(t *testing.T) {
	for _, c := range []struct {
		option  option
		data    string
		private bool
		want    optionReply
	}{
		{99, "", false, replyUnsupported},
		{optionGo, "", false, replyInvalid},
		{optionGo, "\xff\xff\xff\xff\x00\x00", false, replyInvalid},
		{optionInfo, "\x00\x00\x00\x04disk\x00\x09", false, replyInvalid},
		{optionGo, "\x00\x00\x00\x01x\x00\x00", false, replyUnknown},
		{optionList, "x", false, replyInvalid},
		{optionList, "", false, replyServer},
		{optionList, "", true, replyPolicy},
		{optionGo, "\x00\x00\x00\x00\x00\x00", true, replyUnknown},
	} {
		heard := newSite(t, c.private).talk(t, slices.Concat(hello, optionOf(c.option, c.data), optionOf(optionAbort, "")), false)
		if !bytes.HasPrefix(heard, c.option.reply(c.want, nil)[:16]) || !bytes.HasSuffix(heard, optionAbort.reply(replyAck, nil)) {
			t.Errorf("%+v was answered with %x", c, heard)
		}
	}
}

func TestRequestsGetTheirCodes(t *testing.T) {
	s := newSite(t, false)
	for r, want := range map[request]errorCode{
		{command: commandRead, offset: diskSize, length: 1}:        codeInvalid,
		{command: commandRead, offset: 1<<64 - 1, length: 2}:       codeInvalid,
		{command: commandRead, length: 1<<32 - 1}:                  codeInvalid,
		{command: commandRead, flags: 1 << 7, length: 1}:           codeInvalid,
		{command: commandFlush + 1, length: 1}:                     codeInvalid,
		{command: commandWrite, offset: diskSize - 1, length: 2}:   codeNoSpace,
		{command: commandRead, offset: diskSize}:                   0,
		{command: commandWrite, flags: forceUnitAccess, length: 2}: 0,
	} {
		said := slices.Concat(entered, r.encode())
		if r.command == commandWrite {
			said = append(said, make([]byte, r.length)...)
		}
		if heard := s.talk(t, append(said, goodbye...), false); len(heard) != 10+replySize || errorCode(be.Uint32(heard[14:])) != want {
			t.Errorf("%+v was answered with %x, and not %d", r, heard, want)
		}
	}
	if s.Close(); s.disk.flushes != 1 {
		t.Errorf("one write with FUA made %d flushes", s.disk.flushes)
	}
}

func TestAPanicStopsOnlyItsOwnExportAndAnErrorNone(t *testing.T) {
	s := newSite(t, false)
	for name, c := range map[string]struct {
		flush  func() error
		code   errorCode
		broken bool
	}{
		"panic":     {func() error { panic("a bug") }, codeIO, true},
		"recovered": {func() error { return fmt.Errorf("%w: a bug", ErrPanic) }, codeIO, true},
		"full":      {func() error { return fmt.Errorf("writing: %w", syscall.ENOSPC) }, codeNoSpace, false},
		"failing":   {func() error { return syscall.EIO }, codeIO, false},
	} {
		s.Add(name, diskSize, faulty{s.disk, c.flush})
		client := s.dial(t, name)
		if err := client.Flush(); fmt.Sprint(err) != fmt.Sprint("the NBD server gave error ", c.code) {
			t.Errorf("%s: the flush gave %v", name, err)
		}
		if err := client.Read(make([]byte, 1), 0); (err != nil) != c.broken {
			t.Errorf("%s: the next read gave %v", name, err)
		}
		must(t, roundTrip(s.dial(t, "disk"), 1, 0, 10))
	}
}

func TestRemoveWaitsForTheDevice(t *testing.T) {
	s, called, release, removed := newSite(t, false), make(chan bool), make(chan bool), make(chan bool)
	s.Add("slow", diskSize, faulty{s.disk, func() error { close(called); <-release; return nil }})
	slow, bystander := s.dial(t, "slow"), s.dial(t, "disk")
	go func() { <-called; s.Remove("slow"); close(removed) }()
	if slow.Flush() == nil {
		t.Error("the connection outlived its export")
	}
	must(t, roundTrip(bystander, 1, 0, 10))
	select {
	case <-removed:
		t.Error("Remove returned while the device was in use")
	default:
	}
	close(release)
	<-removed
	if _, err := Dial(Address{"tcp", s.address, "slow"}); err == nil {
		t.Error("it is still offered")
	}
}

func TestAddressesAreReadAndWritten(t *testing.T) {
	for _, a := range []Address{{"tcp", "[::1]:99", "a b"}, {"unix", "/my café/a+b&c.sock", "disk?.img"}, {"unix", "s", ""}} {
		if got, err := ParseURI(a.String()); got != a {
			t.Errorf("%s was read as %#v: %v", a, got, err)
		}
	}
	for _, uri := range []string{"nbd://", "nbds://host.invalid", "nbd+unix:///disk", "disk"} {
		if _, err := ParseURI(uri); err == nil {
			t.Errorf("%s was taken", uri)
		}
	}
}

// A request outside the disk would panic in the array, and so break the export for the bystander.
func FuzzServer(f *testing.F) {
	for _, said := range malformed {
		f.Add(said)
	}
	f.Add(slices.Concat(entered, request{command: commandWrite, offset: diskSize - 1, length: 2}.encode(), []byte{1, 2}, goodbye))
	f.Add(slices.Concat(hello, optionOf(optionList, ""), optionOf(optionGo, "\x00\x00\x00\x04disk\x00\x00"), request{offset: diskSize - 9, length: 10}.encode(), goodbye))
	f.Fuzz(func(t *testing.T, said []byte) {
		s := newSite(t, false)
		bystander := s.dial(t, "disk")
		s.talk(t, said, true)
		must(t, bystander.Read(make([]byte, 10), 0))
	})
}
