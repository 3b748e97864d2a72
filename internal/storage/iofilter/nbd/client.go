package nbd

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"sync"
	"time"
)

// serverTimeout is how long a client waits for a server, before it takes that for lost.
const serverTimeout = 10 * time.Second

// Address is where an export is.
type Address struct{ Network, Address, Export string }

// ParseURI reads nbd://HOST[:PORT][/EXPORT] or nbd+unix:///[EXPORT]?socket=PATH.
func ParseURI(uri string) (Address, error) {
	u, err := url.Parse(uri)
	switch {
	case err == nil && u.Scheme == "nbd" && u.Hostname() != "":
		hostPort := net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "10809"))
		return Address{"tcp", hostPort, strings.TrimPrefix(u.Path, "/")}, nil
	case err == nil && u.Scheme == "nbd+unix" && u.Query().Get("socket") != "":
		return Address{"unix", u.Query().Get("socket"), strings.TrimPrefix(u.Path, "/")}, nil
	}
	return Address{}, errors.New("an NBD export is named like nbd://HOST:PORT/NAME or nbd+unix:///NAME?socket=PATH")
}

// String is the reverse of ParseURI.
func (a Address) String() string {
	u := url.URL{Scheme: "nbd", Host: a.Address, Path: "/" + a.Export}
	if a.Network == "unix" {
		u.Scheme, u.Host = "nbd+unix", ""
		u.RawQuery = "socket=" + strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(a.Address))
	}
	return u.String()
}

// Client is a connection to a writable export. It can have many requests under way.
type Client struct {
	Size  int64
	flags uint16
	conn  net.Conn
	in    *bufio.Reader

	sending sync.Mutex
	mu      sync.Mutex
	cookie  uint64
	calls   map[uint64]call
	lost    error
}

type call struct {
	into []byte
	done chan error
}

// Dial connects to an export.
func Dial(a Address) (*Client, error) {
	conn, err := net.DialTimeout(a.Network, a.Address, serverTimeout)
	if err != nil {
		return nil, err
	}
	c := &Client{conn: conn, in: bufio.NewReaderSize(conn, 64<<10), calls: map[uint64]call{}}
	giveUp := time.AfterFunc(serverTimeout, func() { _ = conn.Close() })
	if err := c.negotiate(a.Export); !giveUp.Stop() || err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("the NBD server at %s: %w", a.Address, cmp.Or(err, error(errNoAnswer)))
	}
	go c.receive()
	return c, nil
}

const errNoAnswer = protocolError("it did not answer in time")

func (c *Client) negotiate(name string) error {
	greeting, err := readFull(c.in, 18)
	if err != nil {
		return err
	} else if be.Uint64(greeting) != greetingMagic || be.Uint64(greeting[8:]) != optionMagic {
		return protocolError("it does not speak NBD")
	}
	ask := be.AppendUint32(nil, fixedNewstyle)
	ask = be.AppendUint64(ask, optionMagic)
	ask = be.AppendUint32(ask, uint32(optionGo))
	ask = be.AppendUint32(ask, uint32(len(name)+6)) // the length of all that follows
	ask = be.AppendUint32(ask, uint32(len(name)))
	ask = append(ask, name...)
	ask = be.AppendUint16(ask, 0) // no particular information is asked for
	if _, err := c.conn.Write(ask); err != nil {
		return err
	}
	for {
		header, err := readFull(c.in, 20)
		if err != nil {
			return err
		} else if be.Uint64(header) != optionReplyMagic || be.Uint32(header[16:]) > longestOption {
			return protocolError("a malformed reply")
		}
		data, err := readFull(c.in, int(be.Uint32(header[16:])))
		switch kind := optionReply(be.Uint32(header[12:])); {
		case err != nil:
			return err
		case kind >= replyError:
			return fmt.Errorf("it refuses the export %q (%q)", name, data)
		case kind == replyInfo && len(data) == 12 && be.Uint16(data) == infoExport:
			c.Size, c.flags = int64(be.Uint64(data[2:])), be.Uint16(data[10:])
		case kind == replyAck && (c.flags&readOnly != 0 || c.flags&sendsFlush == 0):
			return fmt.Errorf("the export %q cannot be written to and flushed", name)
		case kind == replyAck:
			return nil
		}
	}
}

func (c *Client) Read(p []byte, offset int64) error {
	return c.call(request{command: commandRead, offset: uint64(offset), length: uint32(len(p))}, nil, p)
}

func (c *Client) Write(p []byte, offset int64) error {
	return c.call(request{command: commandWrite, offset: uint64(offset), length: uint32(len(p))}, p, nil)
}

// Flush makes earlier writes durable.
func (c *Client) Flush() error { return c.call(request{command: commandFlush}, nil, nil) }

// Close tells the server that the client is leaving, if it can, and closes the connection.
func (c *Client) Close() error {
	_ = c.conn.SetWriteDeadline(time.Now().Add(time.Second))
	_, _ = c.conn.Write(request{command: commandDisconnect}.encode())
	_ = c.conn.Close()
	return nil
}

func (c *Client) call(r request, from, into []byte) error {
	own := call{into, make(chan error, 1)}
	c.mu.Lock()
	if c.lost != nil {
		defer c.mu.Unlock()
		return c.lost
	}
	c.cookie++
	r.cookie = c.cookie
	c.calls[c.cookie] = own
	c.mu.Unlock()
	defer time.AfterFunc(serverTimeout, func() { _ = c.conn.Close() }).Stop()
	c.sending.Lock()
	if _, err := (&net.Buffers{r.encode(), from}).WriteTo(c.conn); err != nil {
		_ = c.conn.Close() // which fails every call
	}
	c.sending.Unlock()
	return <-own.done
}

func (c *Client) receive() {
	var err error
	for header := make([]byte, replySize); err == nil; {
		if _, err = io.ReadFull(c.in, header); err == nil {
			err = c.deliver(header)
		}
	}
	_ = c.conn.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lost = fmt.Errorf("the NBD connection was lost: %w", err)
	for _, waiting := range c.calls {
		waiting.done <- c.lost
	}
}

func (c *Client) deliver(header []byte) (err error) {
	c.mu.Lock()
	waiting, known := c.calls[be.Uint64(header[8:])]
	delete(c.calls, be.Uint64(header[8:]))
	c.mu.Unlock()
	if !known {
		return protocolError("a reply to no request")
	}
	if code := be.Uint32(header[4:]); be.Uint32(header) != replyMagic {
		err = protocolError("a malformed reply")
	} else if code != 0 {
		waiting.done <- fmt.Errorf("the NBD server gave error %d", code)
		return nil
	} else {
		_, err = io.ReadFull(c.in, waiting.into)
	}
	waiting.done <- err
	return err
}
