package nbd

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Device is what an export serves. Its methods are called concurrently, and only within its size.
type Device interface {
	Read(p []byte, offset int64) error
	Write(p []byte, offset int64) error
	Flush() error
}

// ErrPanic is for a device that has recovered from a panic in a goroutine of its own.
// The server treats it as the panic itself.
var ErrPanic = errors.New("a filter panicked")

// export is a device under a name.
type export struct {
	Device
	name string
	size int64
	// broken is set by a panic, after which nothing that the device says can be trusted.
	broken atomic.Bool
	// lastLogged is when an error was last logged, in Unix seconds.
	lastLogged atomic.Int64
}

// Server serves exports, which can come and go. The zero value has none.
type Server struct {
	// Private keeps the exports' names from clients, so that they serve as passwords.
	// Otherwise the first export is also the default.
	Private bool
	Log     *slog.Logger

	mu        sync.Mutex
	exports   []*export
	sessions  map[*session]*export
	listeners []net.Listener
}

// Add offers a device.
func (s *Server) Add(name string, size int64, device Device) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.exports = append(s.exports, &export{Device: device, name: name, size: size})
}

// Remove withdraws an export, and returns once its device is no longer in use.
func (s *Server) Remove(name string) {
	s.end(func(e *export) bool { return e != nil && e.name == name })
}

// Close stops listening, and removes all exports.
func (s *Server) Close() {
	s.mu.Lock()
	for _, listener := range s.listeners {
		_ = listener.Close() // there is nothing to lose
	}
	s.listeners = nil
	s.mu.Unlock()
	s.end(func(*export) bool { return true })
}

func (s *Server) end(which func(*export) bool) {
	var ending []*session
	s.mu.Lock()
	s.exports = slices.DeleteFunc(s.exports, which)
	for session, e := range s.sessions {
		if which(e) {
			ending = append(ending, session)
			_ = session.conn.Close()
		}
	}
	s.mu.Unlock()
	for _, session := range ending {
		<-session.ended
	}
}

// Listen takes connections in the background, until Close.
func (s *Server) Listen(listener net.Listener) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners = append(s.listeners, listener)
	if s.sessions == nil {
		s.sessions = map[*session]*export{}
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil { // such as a want of descriptors, which passes
				time.Sleep(100 * time.Millisecond)
				continue
			}
			go s.serve(newSession(conn, s.log()))
		}
	}()
}

func (s *Server) log() *slog.Logger {
	if s.Log == nil {
		return slog.Default()
	}
	return s.Log
}

// handshakeTime is how long a client has to choose an export.
const handshakeTime = 30 * time.Second

func (s *Server) serve(c *session) {
	s.mu.Lock()
	s.sessions[c] = nil
	s.mu.Unlock()
	_ = c.conn.SetDeadline(time.Now().Add(handshakeTime)) // on a closed connection, the next read says so
	err := s.negotiate(c)
	if err == nil {
		_ = c.conn.SetDeadline(time.Time{})
		err = c.transmit()
	}
	if _, malformed := errors.AsType[protocolError](err); malformed {
		c.log.Warn("dropped a connection", "error", err)
	}
	_ = c.conn.Close() // the client has had all that it will get
	s.mu.Lock()
	delete(s.sessions, c)
	s.mu.Unlock()
	close(c.ended)
}

// find returns the export of a name, or nil. If the client has chosen it, it becomes the session's export.
func (s *Server) find(c *session, name string, chosen bool) *export {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.exports {
		if e.name == name || name == "" && !s.Private {
			if chosen {
				s.sessions[c] = e
				c.export = e
			}
			return e
		}
	}
	return nil
}

// protocolError is a peer's breach of the protocol.
type protocolError string

func (e protocolError) Error() string { return string(e) }

// errAborted is the error of a client that aborted the handshake.
var errAborted = io.EOF
