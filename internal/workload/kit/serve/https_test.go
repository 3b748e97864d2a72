package serve_test

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"testing"

	"tilemark/internal/workload"
	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/workloadtest"
)

// Writes are gathered behind the server's back, so the end of a reply could be lost when its connection closes.
func TestRepliesArriveWhole(t *testing.T) {
	content := make([]byte, 1<<20)
	rand.Read(content)
	site, trusted := workloadtest.Site(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	site.Listen = func(workload.Service) (net.Listener, error) { return listener, nil }
	server, err := serve.Web(site, bare{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n, _ := strconv.Atoi(r.URL.RawQuery)
		_, _ = w.Write(content[:n])
	})})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	var clients sync.WaitGroup
	for _, h2 := range []bool{false, true, false, true} {
		transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted, ServerName: workloadtest.Host}, ForceAttemptHTTP2: h2, DisableKeepAlives: !h2}
		clients.Go(func() {
			defer transport.CloseIdleConnections()
			for n := 1; n < len(content); n += n/3 + 1 {
				reply, err := (&http.Client{Transport: transport}).Get(fmt.Sprintf("https://%v/?%d", listener.Addr(), n))
				if err != nil {
					t.Error(err)
					return
				}
				body, err := io.ReadAll(reply.Body)
				if reply.Body.Close(); err != nil || !bytes.Equal(body, content[:n]) || h2 != (reply.ProtoMajor == 2) {
					t.Errorf("%s: %d of %d bytes: %v", reply.Proto, len(body), n, err)
				}
			}
		})
	}
	clients.Wait()
}

// bare is an application without data.
type bare struct {
	workload.Server
	http.Handler
}

func (bare) Close() error { return nil }
