package web_test

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/driver/web"
	"tilemark/internal/record"
)

// raw is a server that answers each request with whatever bytes it likes.
type raw struct {
	client                *web.Client
	connections, requests atomic.Int64
	// closed gets a value whenever the server has closed a connection.
	closed chan struct{}
}

// newRaw starts a server whose answer returns false to close the connection.
func newRaw(t *testing.T, answer func(net.Conn) bool) *raw {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &raw{closed: make(chan struct{}, 100)}
	s.client = web.NewClient(&web.Origin{Address: listener.Addr().String(), Authority: "shop", Dial: driver.Dialer(1)})
	var serving sync.WaitGroup
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			s.connections.Add(1)
			serving.Go(func() {
				defer func() { conn.Close(); s.closed <- struct{}{} }()
				for in, open := bufio.NewReader(conn), true; open; open = answer(conn) {
					request, err := http.ReadRequest(in)
					if err != nil {
						return
					}
					_, _ = io.Copy(io.Discard, request.Body)
					s.requests.Add(1)
				}
			})
		}
	})
	t.Cleanup(func() { s.client.Close(); listener.Close(); serving.Wait() })
	return s
}

func say(reply string, stayOpen bool) func(net.Conn) bool {
	return func(conn net.Conn) bool {
		_, err := io.WriteString(conn, reply)
		return stayOpen && err == nil
	}
}

const (
	ok      = "HTTP/1.1 200 OK\r\n"
	hello   = ok + "Content-Length: 5\r\n\r\nhello"
	chunked = ok + "Transfer-Encoding: chunked\r\n\r\n"
)

func TestTheFormsOfAReply(t *testing.T) {
	long := strings.Repeat("0123456789", 50_000)
	for name, c := range map[string]struct {
		method, reply, body string
		open                bool
		connections         int64
	}{
		"with a length":    {"GET", hello, "hello", true, 1},
		"long":             {"GET", "HTTP/1.1 200 OK\r\nContent-Length: 500000\r\n\r\n" + long, long, true, 1},
		"chunked":          {"GET", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2;x=y\r\nhe\r\n3\r\nllo\r\n0\r\nSum: 1\r\n\r\n", "hello", true, 1},
		"until closed":     {"GET", "HTTP/1.1 200 OK\r\n\r\nhello", "hello", false, 3},
		"asking to close":  {"POST", "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 5\r\n\r\nhello", "hello", true, 3},
		"HTTP/1.0":         {"POST", "HTTP/1.0 200 OK\r\nContent-Length: 5\r\n\r\nhello", "hello", true, 3},
		"after hints":      {"GET", "HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 100 Continue\r\n\r\n" + hello, "hello", true, 1},
		"to HEAD":          {"HEAD", "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n", "", true, 1},
		"no content":       {"GET", "HTTP/1.1 204 No Content\r\n\r\n", "", true, 1},
		"a large header":   {"GET", "HTTP/1.1 200 OK\r\nX: " + long[:90_000] + "\r\nContent-Length: 5\r\n\r\nhello", "hello", true, 1},
		"bare line feeds":  {"GET", "HTTP/1.1 200 OK\nContent-Length: 5\n\nhello", "hello", true, 1},
		"bare in chunks":   {"GET", chunked + "2 \nhe\n03\r\nllo\n0\n\n", "hello", true, 1},
		"the length twice": {"GET", ok + "Content-Length: 5, 5\r\ncontent-length:5\r\n\r\nhello", "hello", true, 1},
		"chunked twice": {
			"GET", ok + "Transfer-Encoding: Chunked\r\n" + chunked[len(ok):] + "0\r\n\r\n", "", true, 1,
		},
		"identity":          {"GET", ok + "Transfer-Encoding: identity\r\n" + hello[len(ok):], "hello", true, 1},
		"length and chunks": {"GET", ok + "Content-Length: 9\r\n" + chunked[len(ok):] + "0\r\n\r\n", "", true, 1},
		"odd fields":        {"GET", ok + "A b: \x01\r\nnone\r\n: c\r\né : d\r\n" + hello[len(ok):], "hello", true, 1},
		"folded":            {"GET", ok + "Content-Length:\r\n\t5\r\n\r\nhello", "hello", true, 1},
		"a sloppy status":   {"GET", "\r\nHTTP/1.1  200\r\n" + hello[len(ok):], "hello", true, 1},
		"old but alive": {
			"GET", "HTTP/1.0 200 OK\r\nConnection: Keep-Alive\r\n" + hello[len(ok):], "hello", true, 1,
		},
		"close in a list":  {"POST", ok + "Connection: Upgrade, Close\r\n" + hello[len(ok):], "hello", true, 3},
		"more than stated": {"GET", hello + hello, "hello", true, 3},
	} {
		s := newRaw(t, say(c.reply, c.open))
		for range 3 {
			e, body := get("/")
			if e.Method = c.method; s.client.Do(t.Context(), soon(), e) != nil || string(body.Bytes()) != c.body || e.Status/100 != 2 {
				t.Errorf("%s: status %d with %.20q", name, e.Status, body.Bytes())
			}
		}
		if s.connections.Load() != c.connections || s.requests.Load() != 3 {
			t.Errorf("%s: %d requests on %d connections", name, s.requests.Load(), s.connections.Load())
		}
	}
}

func endless(start, again string) func(net.Conn) bool {
	return func(conn net.Conn) bool {
		for ok := say(start, true)(conn); ok; {
			ok = say(again, true)(conn)
		}
		return false
	}
}

func TestHostileRepliesFailOnceAndInTime(t *testing.T) {
	for name, c := range map[string]struct {
		answer func(net.Conn) bool
		want   record.FailureClass
	}{
		"silence":           {say("", true), record.TimedOut},
		"half a header":     {say("HTTP/1.1 200 OK\r\nX: ", true), record.TimedOut},
		"half a body":       {say(hello[:len(hello)-2], true), record.TimedOut},
		"hanging up":        {say("", false), record.Reset},
		"a short body":      {say(hello[:len(hello)-2], false), record.Reset},
		"no last chunk":     {say(chunked+"2\r\nhe\r\n", false), record.Reset},
		"no end to trailer": {say(chunked+"0\r\n", false), record.Reset},
		"two lengths":       {say(ok+"Content-Length: 2\r\n"+hello[len(ok):], true), record.Reset},
		"a long chunk":      {say(chunked+"2\r\nhello\r\n0\r\n\r\n", true), record.Reset},
		"a huge chunk":      {say(chunked+"ffffffffffffffffff\r\n", true), record.Reset},
		"endless blanks":    {endless("", strings.Repeat("\r\n", 100)), record.BadContent},
		"not HTTP":          {say("SSH-2.0-server\r\n\r\n", true), record.Reset},
		"a reset":           {func(conn net.Conn) bool { return conn.(*net.TCPConn).SetLinger(0) != nil }, record.Reset},
		"endless header":    {endless("HTTP/1.1 200 OK\r\n", "X: yyyyyyyyyyyyyyyyyyyyyyyyyyyy\r\n"), record.BadContent},
		"endless hints":     {endless("", "HTTP/1.1 103 Early Hints\r\n\r\n"), record.BadContent},
		"endless body":      {endless(chunked, "1000\r\n"+strings.Repeat("x", 4096)+"\r\n"), record.BadContent},
		"endless trailer":   {endless(chunked+"0\r\n", "X: yyyyyyyyyyyyyyyyyyyyyyyyyyyy\r\n"), record.BadContent},
	} {
		s, deadline := newRaw(t, c.answer), soon()
		if c.want == record.TimedOut {
			deadline = time.Now().Add(100 * time.Millisecond)
		}
		err := s.client.Do(t.Context(), deadline, &web.Exchange{Method: http.MethodGet, Target: "/", Largest: 1 << 20})
		if err == nil || driver.ClassOf(err) != c.want || s.requests.Load() > 1 {
			t.Errorf("%s: %v after %d requests, want class %s", name, err, s.requests.Load(), c.want)
		}
	}
}

func TestAConnectionThatTheServerClosedIsNotUsed(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can tell")
	}
	s := newRaw(t, say(hello, false))
	// Straight after a reply the client does not look, and finds out that the GET never arrived.
	for i := range 50 {
		e, _ := get("/")
		if err := s.client.Do(t.Context(), soon(), e); err != nil {
			t.Fatalf("request %d: %v", i, err)
		}
		<-s.closed
	}
	// After a rest it looks first, so even a POST goes through.
	<-time.After(5 * time.Millisecond)
	if err := s.client.Do(t.Context(), soon(), &web.Exchange{Method: http.MethodPost, Target: "/"}); err != nil || s.requests.Load() != 51 {
		t.Errorf("%d requests: %v", s.requests.Load(), err)
	}
}

func TestFieldsAreKeptWhereverTheReadsEnd(t *testing.T) {
	long := strings.Repeat("x", 5000)
	reply := ok + "Set-Cookie: a=" + long + "\r\nSET-COOKIE : b=1;\r\n c\n" +
		"Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n"
	want := []web.Field{
		{Name: "set-cookie", Value: "a=" + long}, {Name: "set-cookie", Value: "b=1; c"},
		{Name: web.TransferCoding, Value: "gzip"},
	}
	for _, piece := range []int{1, 7, len(reply)} {
		near, far := net.Pipe()
		go func() {
			_, _ = http.ReadRequest(bufio.NewReader(far))
			for part := range slices.Chunk([]byte(reply), piece) {
				_, _ = far.Write(part)
			}
		}()
		client := web.NewClient(&web.Origin{Dial: func(context.Context, string) (net.Conn, error) { return near, nil }})
		e := &web.Exchange{Method: http.MethodGet, Target: "/", Keep: []string{"set-cookie", web.ContentEncoding}}
		if err := client.Do(t.Context(), soon(), e); err != nil || !slices.Equal(e.Reply, want) {
			t.Errorf("in pieces of %d: %.20q, %v", piece, e.Reply, err)
		}
		client.Close()
	}
}

func TestARequestThatTheServerSawIsNeverRepeated(t *testing.T) {
	var answers atomic.Int64
	s := newRaw(t, func(conn net.Conn) bool { return answers.Add(1)%2 == 1 && say(hello, true)(conn) })
	for i, method := range []string{"GET", "GET", "POST", "POST"} {
		err := s.client.Do(t.Context(), soon(), &web.Exchange{Method: method, Target: "/"})
		if (err != nil) != (i%2 == 1) || s.requests.Load() != int64(i+1) {
			t.Errorf("%s as request %d: the server saw %d: %v", method, i+1, s.requests.Load(), err)
		}
	}
}

func TestTheEndOfAStepEndsAWait(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := newRaw(t, func(net.Conn) bool { cancel(); return true })
	if err := s.client.Do(ctx, time.Now().Add(time.Hour), &web.Exchange{Method: http.MethodGet, Target: "/"}); err == nil {
		t.Error("it succeeded")
	}
}
