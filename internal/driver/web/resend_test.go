package web_test

import (
	"bufio"
	"context"
	"io"
	"math"
	"net"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/net/http2"

	"tilemark/internal/driver"
	"tilemark/internal/driver/web"
)

// listen serves each connection with talk, which is told its number from 1, and returns an origin for it.
func listen(t *testing.T, talk func(conn net.Conn, n int)) *web.Origin {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		for n := 1; ; n++ {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			serving.Go(func() {
				defer conn.Close()
				talk(conn, n)
			})
		}
	})
	t.Cleanup(func() { listener.Close(); serving.Wait() })
	return &web.Origin{Address: listener.Addr().String(), Authority: "shop", Dial: driver.Dialer(0)}
}

func post(t *testing.T, client *web.Client, body []byte) (*web.Exchange, error) {
	e := &web.Exchange{Method: http.MethodPost, Target: "/", Body: body}
	return e, client.Do(t.Context(), soon(), e)
}

func TestAReplyMayComeBeforeAnUploadEnds(t *testing.T) {
	const refusal = "HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n"
	body := make([]byte, 24<<20) // more than the sockets hold
	var taken atomic.Int64
	for name, c := range map[string]struct {
		status int
		answer func(conn net.Conn, body io.Reader)
	}{
		"and closes": {413, func(conn net.Conn, _ io.Reader) { say(refusal, false)(conn) }},
		"and reads no more": {413, func(conn net.Conn, _ io.Reader) {
			say(refusal, true)(conn)
			<-t.Context().Done()
		}},
		"and takes the rest": {200, func(conn net.Conn, body io.Reader) {
			say(hello, true)(conn)
			n, _ := io.Copy(io.Discard, body)
			taken.Store(n)
		}},
		"as an echo": {200, func(conn net.Conn, body io.Reader) {
			say(ok+"\r\n", true)(conn)
			_, _ = io.Copy(conn, body)
		}},
	} {
		ended := make(chan struct{})
		client := web.NewClient(listen(t, func(conn net.Conn, _ int) {
			defer close(ended)
			if request, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
				c.answer(conn, request.Body)
			}
		}))
		if e, err := post(t, client, body); err != nil || e.Status != c.status {
			t.Errorf("%s: status %d, %v", name, e.Status, err)
		}
		if name == "and takes the rest" {
			<-ended
		}
		client.Close()
	}
	if taken.Load() != int64(len(body)) {
		t.Errorf("a server that wanted all got %d bytes", taken.Load())
	}
}

func TestAPostThatCrossedWithACloseIsSentAgain(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can tell")
	}
	for _, size := range []int{1, 100_000} {
		var requests atomic.Int64
		closed := make(chan struct{})
		origin := listen(t, func(conn net.Conn, n int) {
			if n == 1 {
				conn.Close()
				close(closed)
			} else if request, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
				_, _ = io.Copy(io.Discard, request.Body)
				requests.Add(1)
				say(hello, false)(conn)
			}
		})
		dial := origin.Dial
		origin.Dial = func(ctx context.Context, address string) (net.Conn, error) {
			conn, err := dial(ctx, address)
			<-closed // a new connection is used without a look
			return conn, err
		}
		client := web.NewClient(origin)
		if _, err := post(t, client, make([]byte, size)); err != nil || requests.Load() != 1 {
			t.Errorf("%d bytes: the server saw %d requests: %v", size, requests.Load(), err)
		}
		client.Close()
	}
}

func TestWhatHTTP2DidNotProcessIsSentAgain(t *testing.T) {
	// A script has a letter for what the server does with each request. The last is repeated.
	for script, want := range map[string]struct {
		requests, connections int64
		failure               string
	}{
		"rr.":  {3, 1, ""},
		"rrr.": {4, 2, ""},
		"gg.":  {3, 3, ""},
		"G.":   {2, 2, ""},
		"r":    {6, 2, "REFUSED_STREAM, at each of 6 tries"},
		"G":    {6, 6, "ENHANCE_YOUR_CALM, at each of 6 tries"},
		"c":    {1, 1, "CANCEL"},
		"h":    {1, 1, "REFUSED_STREAM"},
		"t":    {1, 1, "INTERNAL_ERROR"},
	} {
		var requests, connections atomic.Int64
		origin := listen(t, func(conn net.Conn, _ int) {
			connections.Add(1)
			_, _ = io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
			framer := http2.NewFramer(conn, conn)
			for frame, err := framer.ReadFrame(); err == nil; frame, err = framer.ReadFrame() {
				if data, ok := frame.(*http2.DataFrame); ok && string(data.Data()) == "x" {
					step := script[min(int(requests.Add(1)), len(script))-1]
					if !act(framer, step, data.StreamID) {
						return
					}
				}
			}
		})
		origin.Protocol = web.HTTP2
		client := web.NewClient(origin)
		_, err := post(t, client, []byte("x"))
		client.Close()
		if (err == nil) != (want.failure == "") || err != nil && !strings.Contains(err.Error(), want.failure) ||
			requests.Load() != want.requests || connections.Load() != want.connections {
			t.Errorf("%s: %d requests on %d connections: %v", script, requests.Load(), connections.Load(), err)
		}
	}
}

// act answers a stream, and reports whether the connection stays open.
func act(framer *http2.Framer, step byte, id uint32) bool {
	success := http2.HeadersFrameParam{StreamID: id, BlockFragment: []byte{0x88}, EndHeaders: true}
	switch step {
	case 'r': // refuse
		_ = framer.WriteRSTStream(id, http2.ErrCodeRefusedStream)
	case 'c': // cancel, which proves nothing
		_ = framer.WriteRSTStream(id, http2.ErrCodeCancel)
	case 'h': // refuse after a header
		_ = framer.WriteHeaders(success)
		_ = framer.WriteRSTStream(id, http2.ErrCodeRefusedStream)
	case 'g': // go away without it
		_ = framer.WriteGoAway(0, http2.ErrCodeNo, nil)
	case 'G': // the same, with an error
		_ = framer.WriteGoAway(0, http2.ErrCodeEnhanceYourCalm, nil)
	case 't': // take it, and go away
		_ = framer.WriteGoAway(id, http2.ErrCodeInternal, nil)
		return false
	default:
		success.EndStream = true
		_ = framer.WriteHeaders(success)
	}
	return true
}

func TestAnOrdinaryExchangeAllocatesNothing(t *testing.T) {
	for _, reply := range []string{hello, chunked + "5\r\nhello\r\n0\r\n\r\n"} {
		client := web.NewClient(listen(t, func(conn net.Conn, _ int) {
			request, answer := make([]byte, 1024), []byte(reply)
			for _, err := conn.Read(request); err == nil; _, err = conn.Read(request) {
				_, _ = conn.Write(answer)
			}
		}))
		e, ctx := &web.Exchange{Method: http.MethodGet, Target: "/", Keep: []string{"set-cookie"}}, t.Context()
		// The fewest counts, since pools are emptied now and then.
		allocations := math.Inf(1)
		for range 50 {
			allocations = min(allocations, testing.AllocsPerRun(1, func() {
				if err := client.Do(ctx, soon(), e); err != nil {
					t.Fatal(err)
				}
			}))
		}
		client.Close()
		if allocations > 0 {
			t.Errorf("%.40q took %v allocations", reply, allocations)
		}
	}
}
