package micro

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/workload"
)

const webOutput, postJob = "transfer.json", "web-post"

func webJobs() (jobs []job) {
	for _, name := range []string{"web-get", postJob} {
		jobs = append(jobs, job{
			name: name, tests: []Test{Web},
			leastTurn: record.Timing{Warmup: 250 * time.Millisecond, Measure: 500 * time.Millisecond},
			serve:     (*Settings).serveWeb, work: (*Settings).readyWeb, conclude: concludeWeb,
		})
	}
	return jobs
}

// webClient keeps all its connections busy but the first, on which it asks the server for its count.
type webClient struct {
	timing   record.Timing
	post     bool
	conns    []*webConn
	received counter
}

type webConn struct {
	net.Conn
	replies *bufio.Reader
}

func (*Settings) readyWeb(ctx context.Context, env workload.JobEnv) (workload.Task, error) {
	c := &webClient{timing: env.Job.Timing, post: env.Job.Name == postJob}
	for range 1 + webConnections {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", env.Peer)
		if err != nil {
			c.close()
			return nil, err
		}
		c.conns = append(c.conns, &webConn{conn, bufio.NewReader(conn)})
	}
	return c, nil
}

func (c *webClient) close() {
	for _, conn := range c.conns {
		conn.Close()
	}
}

// Do implements workload.Task.
func (c *webClient) Do(ctx context.Context) (workload.Output, error) {
	var busy sync.WaitGroup
	defer busy.Wait()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	context.AfterFunc(ctx, c.close)
	start := time.Now()
	c.received.since = start
	for _, conn := range c.conns[1:] {
		busy.Go(func() {
			for ctx.Err() == nil {
				if err := c.exchange(conn); err != nil {
					fail(fmt.Errorf("a request failed: %w", err))
				}
			}
		})
	}
	var counts [2]transfer
	for i, at := range []time.Duration{c.timing.Lead(), c.timing.Total()} {
		select {
		case <-time.After(time.Until(start.Add(at))):
		case <-ctx.Done():
		}
		count, err := c.count()
		if err = cmp.Or(context.Cause(ctx), err); err != nil {
			return workload.Output{}, err
		}
		counts[i] = count
	}
	return outputOf(webOutput, transfer{counts[1].Bytes - counts[0].Bytes, counts[1].Elapsed - counts[0].Elapsed})
}

// count returns the bytes received so far: by the client for GETs, and by the server for POSTs.
func (c *webClient) count() (count transfer, err error) {
	if !c.post {
		return c.received.read(), nil
	}
	reply, err := c.conns[0].request("GET "+countPath, nil)
	if err != nil {
		return count, err
	}
	defer reply.Body.Close()
	err = json.NewDecoder(reply.Body).Decode(&count)
	return count, err
}

func (c *webClient) exchange(conn *webConn) error {
	if c.post {
		reply, err := conn.request("POST "+filePath, body())
		if err != nil {
			return err
		}
		return reply.Body.Close()
	}
	reply, err := conn.request("GET "+filePath, nil)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if whole, err := c.received.drain(reply.Body); !whole {
		return cmp.Or(err, errors.New("the body has another length"))
	}
	return nil
}

// request writes the content with one system call, where net/http would copy it in small pieces.
func (c *webConn) request(line string, content []byte) (*http.Response, error) {
	header := fmt.Appendf(nil, "%s HTTP/1.1\r\nHost: server\r\nContent-Length: %d\r\n\r\n", line, len(content))
	parts := net.Buffers{header, content}
	if _, err := parts.WriteTo(c.Conn); err != nil {
		return nil, err
	}
	reply, err := http.ReadResponse(c.replies, nil)
	if err == nil && reply.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("the status was %s", reply.Status), reply.Body.Close())
	}
	return reply, err
}

func concludeWeb(s *Settings, e workload.Evidence) (f workload.Figures, err error) {
	var perSecond float64
	for _, worker := range e.Workers {
		var t transfer
		if err := json.Unmarshal(worker.Files[webOutput], &t); err != nil || t.Bytes <= 0 || t.Elapsed <= 0 {
			return f, cmp.Or(err, errTooSlow)
		}
		perSecond += float64(t.Bytes) / t.Elapsed.Seconds()
	}
	bandwidth := headline(record.Bandwidth, record.BytesPerSecond, record.Higher, perSecond)
	f.Metrics = s.LineRate.addShare([]record.Metric{bandwidth})
	if e.HostCPUs == nil {
		f.Notes = []string{"The hosts' CPU time could not be read, so there is no CPU per Gbit/s."}
	} else {
		perGigabit := *e.HostCPUs / (8 * perSecond / 1e9)
		f.Metrics = append(f.Metrics,
			headline(record.HostCPUPerGigabit, record.CPUsPerGigabit, record.Lower, perGigabit))
	}
	if s.LineRate == 0 && len(e.Workers) > 1 {
		f.Notes = append(f.Notes, "To hold the bandwidth against the link's, set workload.line_rate, such as 10Gbit.")
	}
	return f, nil
}
