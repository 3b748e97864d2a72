package app

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"tilemark/internal/workload"
	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/store/wire"
	"tilemark/internal/workload/workloadtest"
)

// doors is a store that can be reached both ways.
type doors struct {
	fixture
	web  http.Handler
	conn net.Conn
}

func openDoors(t *testing.T) doors {
	site, trusted := workloadtest.Site(t)
	network := workloadtest.NewNetwork()
	site.Listen = func(workload.Service) (net.Listener, error) { return network, nil }
	f := open(t, site, Sizing{})
	server, err := Direct(site, f)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { expect(t, "Close", server.Close(), nil) })
	conn, err := network.Dial(t.Context(), "")
	if err != nil {
		t.Fatal(err)
	}
	return doors{f, FrontEnds(site, f), tls.Client(conn, &tls.Config{RootCAs: trusted, ServerName: workloadtest.Host})}
}

func (d doors) exchange(bytes []byte) (reply wire.Frame, err error) {
	if _, err = d.conn.Write(bytes); err == nil {
		err = reply.Read(d.conn)
	}
	return reply, err
}

func (d doors) overHTTP(method, path, message string) wire.Frame {
	w := httptest.NewRecorder()
	d.web.ServeHTTP(w, httptest.NewRequest(method, path, strings.NewReader(message)))
	return wire.Frame{Code: uint16(w.Code), Message: w.Body.Bytes()}
}

func (d doors) expectRefusal(procedure wire.Procedure, message string, status uint16, why string) {
	d.t.Helper()
	framed, err := d.exchange(wire.Frame{Code: uint16(procedure), Message: []byte(message)}.Append(nil))
	expect(d.t, "the exchange", err, nil)
	for _, reply := range []wire.Frame{framed, d.overHTTP(http.MethodPost, wire.Steady.Path(procedure), message)} {
		var problem serve.Problem
		if err := json.Unmarshal(reply.Message, &problem); err != nil || reply.Code != status || !strings.Contains(problem.Text, why) {
			d.t.Errorf("%v %.80s gave %d %s; want %d and %q", procedure, message, reply.Code, reply.Message, status, why)
		}
	}
}

func TestBadCallsGetCleanErrors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := openDoors(t)
		d.expectRefusal(wire.SearchProducts, `{}`, 503, "not open")
		before := d.prepare(1).contents()
		token := d.logIn(0).Token
		signed := func(fields string) string { return fmt.Sprintf(`{"token": %q, %s}`, token, fields) }
		const person = `"password": "x", "name": "Ann", "address": "Here", "phone": 1`
		for _, c := range []struct {
			procedure wire.Procedure
			message   string
			status    uint16
			why       string
		}{
			{wire.LogIn, ``, 400, "not the expected JSON"},
			{wire.LogIn, `{"login": 1}`, 400, "not the expected JSON"},
			{wire.LogIn, `{"login": "nobody"}`, 401, "is wrong"},
			{wire.LogIn, fmt.Sprintf(`{"login": %q, "password": %q}`, wire.Login(0), d.credentials(1).Password), 401, "is wrong"},
			{wire.Register, `{"card": 1, ` + person + `}`, 400, "login must have"},
			{wire.Register, `{"login": "ann", ` + person + `}`, 400, "card must be"},
			{wire.Register, `{"login": "` + wire.Login(3) + `", "card": 1, ` + person + `}`, 409, "is taken"},
			{wire.SearchProducts, `[]`, 400, "number of searches"},
			{wire.SearchProducts, `[{"by": "colour", "rows": 1}]`, 400, "by title, actor or category"},
			{wire.SearchProducts, `[{"by": "title", "rows": -1}]`, 400, "rows must be from 1 to 9"},
			{wire.SearchProducts, `[{"by": "title", "rows": 10}]`, 400, "rows must be from 1 to 9"},
			{wire.ReadReviews, `[1, 2, 3, 4, 5, 6]`, 400, "number of products"},
			{wire.ReadReviews, `[1, 1001]`, 404, "no such product"},
			{wire.WriteReview, `{"product": 1, "stars": 1, "text": "x"}`, 401, "log in first"},
			{wire.WriteReview, signed(`"product": 0, "stars": 1, "text": "x"`), 404, "no such product"},
			{wire.WriteReview, signed(`"product": 1, "stars": 6, "text": "x"`), 400, "stars must be"},
			{wire.WriteReview, signed(`"product": 1, "stars": 1, "text": "` + strings.Repeat("x", 1001) + `"`), 400, "text must have"},
			{wire.Purchase, `{"token": "x", "lines": [{"product": 1, "units": 1}]}`, 401, "log in first"},
			{wire.Purchase, signed(`"lines": []`), 400, "number of lines"},
			{wire.Purchase, signed(`"lines": [{"product": 1, "units": -1}]`), 400, "units must be"},
			{wire.Purchase, signed(`"lines": [{"product": 1, "units": 1}, {"product": 1, "units": 1}]`), 400, "only one line"},
			{wire.Purchase, signed(`"lines": [{"product": 1, "units": 1}, {"product": 1001, "units": 1}]`), 404, "no such product"},
		} {
			d.expectRefusal(c.procedure, c.message, c.status, c.why)
		}
		d.expectContents("after refusals", before)

		expect(t, "a fourth front end", d.overHTTP(http.MethodPost, "/front4/login", "{}").Code, 404)
		expect(t, "a GET", d.overHTTP(http.MethodGet, "/front1/login", "").Code, 405)
		reply, _ := d.exchange(wire.Frame{Code: 6}.Append(nil))
		expect(t, "an unknown procedure", reply.Code, 404)
		reply, _ = d.exchange([]byte{0, 0, 0xff, 0xff, 0xff, 0xff})
		expect(t, "a frame of 4 GB", reply.Code, 413)
		expect(t, "the connection has ended", reply.Read(d.conn) != nil, true)
	})
}
