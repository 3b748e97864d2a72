package workloadtest

import (
	"database/sql"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"tilemark/internal/workload/kit/serve"
)

// Defect is middleware that makes a real web application misbehave towards its users.
type Defect func(w http.ResponseWriter, r *http.Request, next http.Handler)

// Defective is a web application that can be given a defect.
type Defective struct {
	serve.Application
	// Requests counts the requests that have arrived.
	Requests atomic.Int64
	defect   atomic.Pointer[Defect]
}

// Break replaces the defect. A nil defect makes the application behave again.
func (d *Defective) Break(defect Defect) { d.defect.Store(&defect) }

func (d *Defective) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	d.Requests.Add(1)
	if defect := d.defect.Load(); defect != nil && *defect != nil {
		(*defect)(w, r, d.Application)
	} else {
		d.Application.ServeHTTP(w, r)
	}
}

// Tamper lets change see, alter and delay the replies to some requests.
func Tamper(which func(*http.Request) bool, change func(*http.Request, []byte) []byte) Defect {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !which(r) {
			next.ServeHTTP(w, r)
			return
		}
		reply := httptest.NewRecorder()
		next.ServeHTTP(reply, r)
		body := change(r, reply.Body.Bytes())
		maps.Copy(w.Header(), reply.Header())
		w.Header().Del("Content-Length")
		w.WriteHeader(reply.Code)
		_, _ = w.Write(body)
	}
}

// Delay holds back the replies to some requests.
func Delay(which func(*http.Request) bool, by func() time.Duration) Defect {
	return Tamper(which, func(r *http.Request, body []byte) []byte {
		select {
		case <-time.After(by()):
		case <-r.Context().Done():
		}
		return body
	})
}

// Plant changes an SQLite file behind its application's back. The statement must change a row.
func Plant(t testing.TB, file, statement string, args ...any) {
	t.Helper()
	db, err := sql.Open("sqlite", file)
	if err != nil {
		t.Error(err)
		return
	}
	defer db.Close()
	var changed int64
	result, err := db.Exec(statement, args...)
	if err == nil {
		changed, err = result.RowsAffected()
	}
	if changed == 0 {
		t.Errorf("%s changed nothing: %v", statement, err)
	}
}
