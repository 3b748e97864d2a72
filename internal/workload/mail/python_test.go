package mail_test

import (
	"net"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"tilemark/internal/record"
	"tilemark/internal/workload"
	"tilemark/internal/workload/mail"
	"tilemark/internal/workload/mail/wire"
	"tilemark/internal/workload/workloadtest"
)

func TestPythonsOwnClientsWork(t *testing.T) {
	python, err := exec.LookPath("python3")
	if err != nil {
		t.Skip("there is no python3")
	}
	site, _ := workloadtest.Site(t)
	addresses := map[workload.Service]string{}
	var opened []workload.Service
	site.Listen = func(service workload.Service) (net.Listener, error) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err == nil {
			addresses[service], opened = listener.Addr().String(), append(opened, service)
		}
		return listener, err
	}
	settings := mail.Kind().New().(*mail.Settings)
	server, err := settings.Serve(site)
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	if !slices.Equal(opened, []workload.Service{"smtp", "imap"}) {
		t.Errorf("the services are %v", opened)
	}
	if err := server.Prepare(t.Context(), record.Load{Users: 2}, 1); err != nil {
		t.Fatal(err)
	}

	_, snippet, _ := strings.Cut(strings.ReplaceAll(settings.Guide(site.Seed, addresses), "\n  ", "\n"), "\n")
	out, err := exec.CommandContext(t.Context(), python, "-c", snippet).CombinedOutput()
	if err != nil || !strings.Contains(string(out), "Is anyone there?") {
		t.Errorf("the guide's snippet: %v\n%s", err, out)
	}

	const me wire.Account = 1
	out, err = exec.CommandContext(t.Context(), python, "testdata/client.py",
		addresses[wire.SMTP], addresses[wire.IMAP], me.Address(), me.Password(site.Seed)).CombinedOutput()
	if err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
