package app

import (
	"errors"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"tilemark/internal/workload"
)

func TestShortagesAreFaultsWithTheirCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fault error
		v := logIn(t, mustPrepare(t, openApp(t, workload.Site{Fault: func(err error) { fault = err }}), 30, 0), 0)

		var limit syscall.Rlimit
		expect(t, "Getrlimit", syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit), nil)
		expect(t, "Setrlimit", syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 3, Max: limit.Max}), nil)
		image, me := v.fetch("/images/0/8.jpg"), v.fetch("/api/me")
		expect(t, "Setrlimit", syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit), nil)
		expect(t, "a query without spare descriptors", me.Code, http.StatusOK)
		expect(t, "an image without spare descriptors", image.Code, http.StatusInternalServerError)
		expect(t, "the fault is EMFILE", errors.Is(fault, syscall.EMFILE), true)

		tamper(t, v.app, `PRAGMA max_page_count = 1`) // which holds the file to its present size
		item := `{"title":"Lamp","price":1,"description":"` + strings.Repeat("x", longestDescription) + `"}`
		expect(t, "an item on a full disk", v.send(t.Context(), http.MethodPost, "/api/items", []byte(item)).Code, http.StatusInternalServerError)
		expect(t, "the fault is ENOSPC", errors.Is(fault, syscall.ENOSPC), true)
	})
}
