package ssh

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	system "tilemark/internal/host/machine"
	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
)

// machine is the controller's side of one host.
type machine struct {
	login
	gate       platform.FaultInjector
	datastores []string
	ports      PortRange
	// tag ends the ids of our runs on the host, which may share its disks with another or be this very machine.
	tag string

	// connecting is held while the one connection is made. Nodes do not outlast it, so it is never made again.
	connecting sync.Mutex
	address    string
	session    *session
	client     *http.Client
	failure    error

	mu sync.Mutex
	// nodes holds the description of each node that the host has created, by handle.
	nodes []record.Node
}

var tagged = regexp.MustCompile(`on[0-9a-f]{6}$`)

// remoteID returns a run's id on the host.
func (m *machine) remoteID(run node.RunID) node.RunID {
	if run == "" {
		return ""
	}
	return run + node.RunID(m.tag)
}

func (m *machine) connect(ctx context.Context) error {
	m.connecting.Lock()
	defer m.connecting.Unlock()
	if m.client != nil || m.failure != nil {
		return m.failure
	}
	s, err := m.start(ctx)
	if err != nil {
		if ctx.Err() == nil {
			m.failure = err
		}
		return err
	}
	var used atomic.Bool
	client := &http.Client{Transport: &http.Transport{
		Protocols: protocols(),
		HTTP2:     &http.HTTP2Config{SendPingTimeout: 5 * time.Second, PingTimeout: platform.CallTimeout},
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			if used.Swap(true) {
				return nil, errors.New("the host stopped answering")
			}
			return s, nil
		},
	}}
	m.session, m.client = s, client
	m.address = cmp.Or(m.address, s.hostname)
	setup := Setup{Datastores: m.datastores, Bind: m.address, Ports: m.ports}
	_, m.failure = exchange(context.WithoutCancel(ctx), m, openRoute, setup)
	return m.failure
}

// unusable is the error of a host to which no connection could be made.
type unusable struct{ error }

func (u unusable) Unwrap() error { return u.error }

func (m *machine) addressOf(port int) string { return net.JoinHostPort(m.address, strconv.Itoa(port)) }

func call[Request, Reply any](
	ctx context.Context, m *machine, path route[Request, Reply], request Request,
) (reply Reply, err error) {
	if err := m.connect(ctx); err != nil {
		return reply, unusable{err}
	}
	return exchange(ctx, m, path, request)
}

func exchange[Request, Reply any](
	ctx context.Context, m *machine, path route[Request, Reply], request Request,
) (reply Reply, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return reply, err
	}
	answer, err := m.post(ctx, string(path), bytes.NewReader(body))
	if err != nil {
		return reply, err
	}
	defer answer.Close()
	err = json.NewDecoder(answer).Decode(&reply)
	return reply, err
}

func (m *machine) post(ctx context.Context, path string, body io.Reader) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://host"+path, body)
	if err != nil {
		return nil, err
	}
	response, err := m.client.Do(request)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), m.session.lost(errors.Unwrap(err)))
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	message, err := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	err = cmp.Or(err, errors.New(string(bytes.TrimSpace(message))))
	if topic := response.Header.Get(limitHeader); topic != "" {
		return nil, platform.Exhausted(platform.Topic(topic), err)
	}
	return nil, err
}

func (m *machine) Check(ctx context.Context, run node.RunID, demands []node.Demand) []platform.Finding {
	findings, err := call(ctx, m, checkRoute, checkRequest{m.remoteID(run), demands})
	if err != nil {
		message := fmt.Sprintf("It cannot be used: %s.", strings.TrimSuffix(err.Error(), "."))
		remedy := fmt.Sprintf("Make sure that `ssh %s` logs in without asking anything, "+
			"and that the host's key is known.", m.host)
		return []platform.Finding{platform.Block(platform.System, message, remedy)}
	}
	return m.fromController(findings)
}

// fromController makes the commands of a host's findings into ones that run there from the controller's machine.
func (m *machine) fromController(findings []platform.Finding) []platform.Finding {
	for _, finding := range findings {
		for i, command := range finding.Commands {
			finding.Commands[i] = m.command(command)
		}
	}
	return findings
}

func (m *machine) Lease(ctx context.Context, run node.RunID, nodes []node.Spec) error {
	return m.gate.Do(ctx, func(ctx context.Context) error {
		_, err := call(ctx, m, leaseRoute, leaseRequest{m.remoteID(run), nodes})
		return err
	})
}

func (m *machine) Create(ctx context.Context, spec node.Spec, identity node.Identity) (platform.Node, error) {
	identity.Run = m.remoteID(identity.Run)
	m.mu.Lock()
	request := createRequest{Spec: spec, Identity: identity, Known: len(m.nodes)}
	m.mu.Unlock()
	var reply createReply
	err := m.gate.Do(ctx, func(ctx context.Context) (err error) {
		reply, err = call(ctx, m, createRoute, request)
		return err
	})
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if added := int(reply.Handle) + 1 - len(m.nodes); added > 0 { // otherwise a later reply has overtaken this one
		m.nodes = append(m.nodes, make([]record.Node, added)...)
		for n, described := range reply.Changed {
			m.nodes[n] = described
		}
	}
	return process{m, reply.Handle}, nil
}

// List leaves out the runs of the host's own users, which have no tag.
func (m *machine) List(ctx context.Context) (ours []platform.Resource, err error) {
	listed, err := call(ctx, m, listRoute, none{})
	for _, r := range listed.Resources {
		if tag := tagged.FindString(string(r.Run)); tag != "" {
			// The tag of another name for this host stays on, so that Destroy does not add ours.
			r.Run = node.RunID(strings.TrimSuffix(string(r.Run), m.tag))
			ours = append(ours, r)
		}
	}
	if listed.Fault != "" {
		err = errors.New(listed.Fault)
	}
	return ours, err
}

func (m *machine) Destroy(ctx context.Context, resource platform.Resource) error {
	if !tagged.MatchString(string(resource.Run)) {
		resource.Run = m.remoteID(resource.Run)
	}
	_, err := call(ctx, m, destroyRoute, resource)
	return err
}

func (m *machine) Describe(ctx context.Context) ([]record.Host, error) {
	return call(ctx, m, describeRoute, none{})
}

func (m *machine) Files(ctx context.Context, patterns ...string) (map[string]string, error) {
	return call(ctx, m, filesRoute, patterns)
}

func (m *machine) Tune(ctx context.Context, order system.Order) (bool, error) {
	return call(ctx, m, tuneRoute, order)
}

func (m *machine) Capabilities() platform.Capabilities {
	return platform.Capabilities{Machine: func(record.Host) system.Machine { return m }, Disconnect: m.disconnect}
}

func (m *machine) disconnect() {
	m.connecting.Lock()
	defer m.connecting.Unlock()
	if m.session != nil {
		m.session.Close()
	}
}
