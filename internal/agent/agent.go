package agent

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strconv"
	"time"

	"tilemark/internal/host/telemetry"
	"tilemark/internal/node"
	"tilemark/internal/storage/rawdisk"
	"tilemark/internal/workload"
)

// agent is the state of a running agent. It is an application, a driver or a worker, as its controller asks.
type agent struct {
	identity    node.Identity
	certificate tls.Certificate
	trusted     *x509.CertPool
	kinds       []workload.Kind
	log         *slog.Logger
	startedAt   time.Time
	// dataInMemory is found once, since asking a disk that hangs would hang too.
	dataInMemory bool

	applications applications
	driving      driving
	working      working
	counting     counting
}

// Main is an agent's whole life. It reads its identity from the first line of
// parent, says where it listens on hello, and returns when parent closes. Its
// process is then to exit.
func Main(parent io.Reader, hello, logs io.Writer, kinds []workload.Kind) error {
	a := &agent{
		kinds:     kinds,
		log:       slog.New(slog.NewTextHandler(logs, nil)),
		startedAt: time.Now(),
		trusted:   x509.NewCertPool(),
	}
	input := bufio.NewReader(parent)
	if err := a.identify(input); err != nil {
		return fmt.Errorf("reading the agent's identity: %w", err)
	}
	telemetry.NameAgent(a.identity.Run)
	a.dataInMemory = rawdisk.InMemory(a.identity.Data)
	listener, err := net.Listen("tcp", a.address(0))
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler: a.routes(),
		TLSConfig: &tls.Config{
			Certificates: []tls.Certificate{a.certificate}, MinVersion: tls.VersionTLS13,
			ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: a.trusted,
		},
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          slog.NewLogLogger(a.log.Handler(), slog.LevelWarn),
	}
	defer server.Close()
	ended := make(chan error, 2)
	go func() { ended <- server.ServeTLS(listener, "", "") }()
	go func() {
		_, err := io.Copy(io.Discard, input)
		ended <- err
	}()
	a.log.Info("agent started", "run", a.identity.Run, "node", a.identity.Node)
	if err := json.NewEncoder(hello).Encode(node.Hello{Port: listener.Addr().(*net.TCPAddr).Port}); err != nil {
		return err
	}
	defer a.applications.abandon()
	return <-ended
}

// address returns where the agent's nth listener belongs, its own being the first.
func (a *agent) address(n int) string {
	if a.identity.FirstPort == 0 {
		n = 0
	}
	return net.JoinHostPort(a.identity.Bind, strconv.Itoa(a.identity.FirstPort+n))
}

func (a *agent) identify(input *bufio.Reader) error {
	line, err := input.ReadBytes('\n')
	if err != nil {
		return err
	}
	if err := json.Unmarshal(line, &a.identity); err != nil {
		return err
	}
	if a.identity.Bind == "" || !a.trusted.AppendCertsFromPEM(a.identity.Authority) {
		return errors.New("it lacks an address or an authority")
	}
	a.certificate, err = tls.X509KeyPair(a.identity.Certificate, a.identity.Key)
	return err
}

func (a *agent) routes() http.Handler {
	mux := http.NewServeMux()
	handle(mux, sampleRoute, a.sample)
	handle(mux, activityRoute, a.activity)
	handle(mux, watchRoute, func(ctx context.Context, _ none) (none, error) {
		<-ctx.Done()
		return none{}, nil
	})
	handle(mux, serveRoute, a.serve)
	handle(mux, prepareRoute, a.prepare)
	handle(mux, rewireRoute, a.rewire)
	handle(mux, stopRoute, a.stop)
	handle(mux, connectRoute, a.connect)
	handle(mux, startRoute, a.start)
	handle(mux, settleRoute, a.settle)
	handle(mux, tryRoute, a.try)
	handle(mux, cutRoute, a.cut)
	handle(mux, collectRoute, a.collect)
	handle(mux, readyRoute, a.ready)
	handle(mux, workRoute, a.work)
	handle(mux, countRoute, a.count)
	handle(mux, markRoute, a.mark)
	handle(mux, countedRoute, a.counted)
	handle(mux, discloseRoute, a.disclose)
	mux.HandleFunc("POST "+writesPath, a.sendWrites)
	mux.HandleFunc("POST "+auditPath, func(w http.ResponseWriter, r *http.Request) {
		audit, err := a.audit(r.Context(), node.Name(r.URL.Query().Get("server")), r.Body)
		Respond(w, audit, err)
	})
	return mux
}

func handle[Request, Reply any](
	mux *http.ServeMux, path route[Request, Reply], do func(context.Context, Request) (Reply, error),
) {
	Handle(mux, string(path), do)
}

// Handle serves one call of the agent's protocol, whose request and reply are JSON.
func Handle[Request, Reply any](mux *http.ServeMux, path string, do func(context.Context, Request) (Reply, error)) {
	mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		var request Request
		var reply Reply
		err := json.NewDecoder(r.Body).Decode(&request)
		if err == nil {
			reply, err = do(r.Context(), request)
		}
		Respond(w, reply, err)
	})
}

// Respond answers a call of the agent's protocol with a reply, or with its error.
func Respond[Reply any](w http.ResponseWriter, reply Reply, err error) {
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	_ = json.NewEncoder(w).Encode(reply) // a controller that missed the reply asks again
}

// restore rebuilds a workload from the settings that the controller decoded.
func restore[Form workload.Deployable](kinds []workload.Kind, instance Instance) (w Form, err error) {
	i := slices.IndexFunc(kinds, func(k workload.Kind) bool { return k.Name == instance.Kind })
	if i < 0 {
		return w, fmt.Errorf("this agent has no workload %q", instance.Kind)
	}
	w, able := kinds[i].New().(Form)
	if !able {
		return w, fmt.Errorf("the workload %q does not do what was asked of it", instance.Kind)
	}
	return w, json.Unmarshal(instance.Settings, w)
}
