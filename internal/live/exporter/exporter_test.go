package exporter

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"tilemark/internal/live/progress"
	"tilemark/internal/record"
)

func TestAGroupIsNotCountedBesideItsOperations(t *testing.T) {
	e, err := Listen("127.0.0.1:0", progress.New(io.Discard, false, false))
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	e.Update(progress.Status{Operations: []record.Operation{{Instance: "i", Name: "Type"}, {Instance: "i", Name: "GroupA", Class: record.Group}}})
	e.Record(record.Second{Instance: "i", Measured: record.Tallies{{Operation: "Type"}, {Operation: "GroupA"}}})
	reply, err := http.Get(e.URL())
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	if text, _ := io.ReadAll(reply.Body); !strings.Contains(string(text), `operations_total{operation="Type"`) || strings.Contains(string(text), "GroupA") {
		t.Errorf("%s", text)
	}
}
