package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/workload"
)

const (
	// pingTimeout is how long an agent may leave a ping unanswered before it counts as lost, however long its call
	// may rightly take.
	pingTimeout = 20 * time.Second
	// retryPeriod is how long a call whose connection broke is repeated for.
	retryPeriod = 2 * time.Second
)

// Client is the controller's connection to one agent. A call that is not answered in time gives a *HangError.
// Only Serve, Prepare, Rewire, Audit and Stop, whose time cannot be known, are left to the caller's context to bound.
type Client struct {
	name node.Name
	http *http.Client
}

// Connect returns a client for a node's agent, which it reaches through dial.
func (a *Authority) Connect(name node.Name, dial func(context.Context) (net.Conn, error)) *Client {
	return &Client{name: name, http: &http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, pingTimeout/2)
			defer cancel()
			return dial(ctx)
		},
		TLSClientConfig:     a.clientTLS(name),
		TLSHandshakeTimeout: pingTimeout / 2,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 5 * time.Second, PingTimeout: pingTimeout},
	}}}
}

// Close drops the connection.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Refusal is an error that the agent itself gave, so it was reached.
type Refusal struct{ Message string }

func (r *Refusal) Error() string { return r.Message }

// LedgerError is a driver's failure to hand over the writes for an audit.
type LedgerError struct {
	Driver node.Name
	Err    error
}

func (e *LedgerError) Error() string {
	return string(e.Driver) + " lost the list of writes that the audit needs: " + e.Err.Error()
}

func (e *LedgerError) Unwrap() error { return e.Err }

// Sample reads the agent's clock and consumption.
func (c *Client) Sample(ctx context.Context) (Sample, error) {
	return call(ctx, c, sampleRoute, none{})
}

// Activity reads how much work the agent and its services have done.
func (c *Client) Activity(ctx context.Context) (Activity, error) {
	return call(ctx, c, activityRoute, none{})
}

// WaitUntilLost returns true when the agent has been lost, or false when ctx ends.
// It costs only the connection's pings.
func (c *Client) WaitUntilLost(ctx context.Context) bool {
	for {
		// This call is never answered. A broken connection ends it, which is no loss if another can be made.
		_ = exchange(ctx, c, string(watchRoute), strings.NewReader("{}"), &none{})
		if _, err := c.Sample(ctx); err != nil {
			return ctx.Err() == nil
		}
	}
}

// Serve starts an application, as one of the node's servers.
func (c *Client) Serve(ctx context.Context, a Application) (Serving, error) {
	return callWithin(ctx, 0, c, serveRoute, a)
}

// Prepare readies the application's data for a step.
func (c *Client) Prepare(ctx context.Context, p Preparation) error {
	_, err := callWithin(ctx, 0, c, prepareRoute, p)
	return err
}

// Rewire tells a server of its present peers, if it has a use for that.
func (c *Client) Rewire(ctx context.Context, r Rewiring) error {
	_, err := callWithin(ctx, 0, c, rewireRoute, r)
	return err
}

// Stop closes a server for good, and returns the files of its programs.
func (c *Client) Stop(ctx context.Context, server node.Name) (Report, error) {
	return callWithin(ctx, 0, c, stopRoute, server)
}

// Connect creates and connects a driver's users for a step, which may rightly take up to longest.
func (c *Client) Connect(ctx context.Context, a Assignment, longest time.Duration) error {
	_, err := callWithin(ctx, longest+briefTimeout, c, connectRoute, a)
	return err
}

// Try takes one of an instance's users through once. It returns nothing for a workload that cannot show that.
func (c *Client) Try(ctx context.Context, load Load) ([]workload.Tried, error) {
	return callWithin(ctx, 0, c, tryRoute, load)
}

// Settle waits for a driver's targets to work off what the last step abandoned, and reports whether they have.
func (c *Client) Settle(ctx context.Context) (bool, error) {
	return callWithin(ctx, settleTimeout+briefTimeout, c, settleRoute, none{})
}

// Epoch returns the moment, on our clock, at which the agent's uptime was zero.
// Of several readings it trusts the one with the shortest round trip.
func (c *Client) Epoch(ctx context.Context) (epoch time.Time, err error) {
	var shortest time.Duration
	for i := range 3 {
		sent := time.Now()
		sample, err := c.Sample(ctx)
		if err != nil {
			return epoch, err
		}
		if trip := time.Since(sent); i == 0 || trip < shortest {
			shortest = trip
			epoch = sent.Add(trip/2 - sample.Uptime)
		}
	}
	return epoch, nil
}

// Start has the ramp begin at an uptime of the agent.
func (c *Client) Start(ctx context.Context, step int, at time.Duration) error {
	_, err := call(ctx, c, startRoute, start{step, at})
	return err
}

// Cut ends a step's window now.
func (c *Client) Cut(ctx context.Context, step int) error {
	_, err := call(ctx, c, cutRoute, step)
	return err
}

// Collect waits for a step's records, skipping as many as after says that the caller already has.
func (c *Client) Collect(ctx context.Context, step, after int) (Records, error) {
	return call(ctx, c, collectRoute, collection{step, after})
}

// Count starts a step's counters.
func (c *Client) Count(ctx context.Context, order Counting) error {
	_, err := call(ctx, c, countRoute, order)
	return err
}

// Mark has a sample taken now.
func (c *Client) Mark(ctx context.Context, m Mark) error {
	_, err := call(ctx, c, markRoute, m)
	return err
}

// Counters returns a step's counters, skipping as many as after says. The last call ends the counting.
func (c *Client) Counters(ctx context.Context, step, after int, last bool) ([]record.Counters, error) {
	return call(ctx, c, countedRoute, counterCollection{collection{step, after}, last})
}

// Disclose describes the agent's kernel and machine.
func (c *Client) Disclose(ctx context.Context) (record.System, error) {
	return call(ctx, c, discloseRoute, none{})
}

// Ready has a node get ready for a job. For a server it returns the port.
func (c *Client) Ready(ctx context.Context, b JobRequest) (port int, err error) {
	return callWithin(ctx, b.Spec.Job.Deadline+briefTimeout, c, readyRoute, b)
}

// Work has a worker start at an uptime of its agent, and waits for its end. A server ends at once.
// The agent keeps to the job's deadline itself, unless it is stuck in a system call.
func (c *Client) Work(ctx context.Context, order JobStart, deadline time.Duration) (Report, error) {
	return callWithin(ctx, deadline+briefTimeout, c, workRoute, order)
}

// Audit has a server check its data against the writes that the drivers saw acknowledged.
func (c *Client) Audit(
	ctx context.Context, server node.Name, step int, instance string, drivers []*Client,
) (audit Audit, err error) {
	query := url.Values{"step": {strconv.Itoa(step)}, "instance": {instance}}.Encode()
	err = retry(ctx, func() error {
		var ledgers []io.Reader
		for _, d := range drivers {
			fetching, disarm, release := hangAfter(ctx, briefTimeout)
			defer release()
			ledger, err := d.post(fetching, writesPath+"?"+query, http.NoBody)
			disarm()
			if err != nil {
				return &LedgerError{d.name, OrHang(fetching, err)}
			}
			defer ledger.Close()
			ledgers = append(ledgers, ledger)
		}
		return exchange(ctx, c, auditPath+"?server="+string(server), io.MultiReader(ledgers...), &audit)
	})
	return audit, err
}

// call makes a call that has no work to wait for.
func call[Request, Reply any](ctx context.Context, c *Client, path route[Request, Reply], r Request) (Reply, error) {
	return callWithin(ctx, briefTimeout, c, path, r)
}

// callWithin gives each try a limit, so that an outage on the way does not count against the agent. 0 is none.
func callWithin[Request, Reply any](
	ctx context.Context, limit time.Duration, c *Client, path route[Request, Reply], request Request,
) (reply Reply, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return reply, err
	}
	err = retry(ctx, func() error {
		ctx, _, release := hangAfter(ctx, limit)
		defer release()
		return OrHang(ctx, exchange(ctx, c, string(path), bytes.NewReader(body), &reply))
	})
	return reply, err
}

// retry tries until the agent has answered, with a reply or a refusal, or retryPeriod has passed.
func retry(ctx context.Context, try func() error) error {
	err := try()
	for broke, giveUp := time.Now(), time.Now().Add(retryPeriod); err != nil; err = try() {
		if errors.Is(err, node.ErrUnreachable) && time.Since(broke) < node.Outage {
			giveUp = time.Now().Add(retryPeriod)
		}
		if _, answered := errors.AsType[*Refusal](err); answered || IsHang(err) || !time.Now().Before(giveUp) {
			break
		}
		select {
		case <-time.After(retryPeriod / 10):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return err
}

func exchange[Reply any](ctx context.Context, c *Client, path string, body io.Reader, reply *Reply) error {
	answer, err := c.post(ctx, path, body)
	if err != nil {
		return err
	}
	defer answer.Close()
	return json.NewDecoder(answer).Decode(reply)
}

func (c *Client) post(ctx context.Context, path string, body io.Reader) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+string(c.name)+path, body)
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return nil, wrapped.Err // the made-up URL would only puzzle a reader
	} else if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	message, err := io.ReadAll(io.LimitReader(response.Body, 4<<10))
	if err != nil {
		return nil, err
	}
	return nil, &Refusal{strings.TrimSpace(string(message))}
}
