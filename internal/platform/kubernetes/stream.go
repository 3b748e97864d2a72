package kubernetes

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"

	"tilemark/internal/platform"
)

// Streams use WebSockets, and SPDY where a server or a proxy does not take those.
func wantsSPDY(err error) bool {
	return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
}

// exec runs a script in one of the pod's containers, and returns what it printed.
func (p *pod) exec(ctx context.Context, container string, input io.Reader, script string) ([]byte, error) {
	q := query{"container": container, "stdin": strconv.FormatBool(input != nil), "stdout": "true", "stderr": "true"}
	request := p.api.request(http.MethodPost, p.at.sub("exec"), q)
	url := request.Param("command", "sh").Param("command", "-c").Param("command", script).URL()
	first, err := remotecommand.NewWebSocketExecutor(p.api.config, http.MethodGet, url.String())
	if err != nil {
		return nil, err
	}
	second, err := remotecommand.NewSPDYExecutor(p.api.config, http.MethodPost, url)
	if err != nil {
		return nil, err
	}
	either, err := remotecommand.NewFallbackExecutor(first, second, wantsSPDY)
	if err != nil {
		return nil, err
	}
	var printed, stderr bytes.Buffer
	err = either.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: input, Stdout: &printed, Stderr: &stderr})
	switch {
	case err == nil:
		return printed.Bytes(), nil
	case ctx.Err() != nil || stderr.Len() == 0: // after a cancellation the buffers may still be in use
		return nil, err
	}
	return nil, fmt.Errorf("%w: %s", err, bytes.TrimSpace(stderr.Bytes()))
}

// forward connects to the agent through the API server, with the credentials of this moment.
func (p *pod) forward(ctx context.Context) (net.Conn, error) {
	near, far := net.Pipe()
	opened := make(chan error, 1)
	// The library's dialers take no context. One that is left behind finds the pipe closed.
	go func() {
		defer far.Close()
		tunnel, err := p.tunnel()
		if err != nil {
			opened <- err
			return
		}
		defer tunnel.Close()
		data, err := openStreams(tunnel)
		opened <- err
		if err != nil {
			return
		}
		go func() {
			_, _ = io.Copy(data, far) // either end's closing ends both
			_ = data.Reset()
		}()
		if received, _ := io.Copy(far, data); received == 0 {
			p.refused.Store(true)
		}
		far.Close()
	}()
	select {
	case err := <-opened:
		if err != nil {
			return nil, err
		}
		return near, nil
	case <-ctx.Done():
		near.Close()
		return nil, ctx.Err()
	}
}

func (p *pod) tunnel() (httpstream.Connection, error) {
	url := p.api.request(http.MethodPost, p.at.sub("portforward"), nil).URL()
	first, err := portforward.NewSPDYOverWebsocketDialerForStreaming(url, p.api.config)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(p.api.config)
	if err != nil {
		return nil, err
	}
	second := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, url)
	either := portforward.NewFallbackDialerForStreaming(first, second, wantsSPDY)
	tunnel, _, err := either.Dial(portforward.PortForwardProtocolV1Name)
	return tunnel, err
}

// openStreams returns the stream of data. The protocol wants another for errors, each of which ends the tunnel.
func openStreams(tunnel httpstream.Connection) (httpstream.Stream, error) {
	open := func(kind string) (httpstream.Stream, error) {
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, strconv.Itoa(platform.FirstPort))
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		return tunnel.CreateStream(headers)
	}
	errorStream, err := open(corev1.StreamTypeError)
	if err != nil {
		return nil, err
	}
	go func() {
		errorStream.Close() // our half
		if said, _ := io.Copy(io.Discard, errorStream); said > 0 {
			tunnel.Close()
		}
	}()
	return open(corev1.StreamTypeData)
}
