package app

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"tilemark/internal/record"
	"tilemark/internal/workload"
	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/kit/serve"
)

func BenchmarkLoad(b *testing.B) {
	const users = 600
	for _, profile := range []record.Profile{record.Quick, record.Standard} {
		b.Run(string(profile), func(b *testing.B) {
			a := openApp(b, workload.Site{Profile: profile})
			for b.Loop() {
				mustPrepare(b, a, users, 0)
				b.StopTimer()
				a.endStep()
				b.SetBytes(diskUsed(b, a.dir))
				expect(b, "emptying", a.resize(b.Context(), 0), nil)
				b.StartTimer()
			}
			b.ReportMetric(float64(users*b.N)/b.Elapsed().Seconds(), "users/s")
		})
	}
}

// sink is a ResponseWriter that keeps only the status.
type sink struct {
	header http.Header
	status int
}

func (s *sink) Header() http.Header         { return s.header }
func (s *sink) WriteHeader(status int)      { s.status = status }
func (s *sink) Write(p []byte) (int, error) { return len(p), nil }

func BenchmarkRoutes(b *testing.B) {
	v := logIn(b, mustPrepare(b, openApp(b, workload.Site{Profile: record.Standard}), 300, 0), 0)
	item := get[wire.Item](v, "/api/items/2")
	credentials := wire.CredentialsOf(testSeed, 0)
	login := fmt.Sprintf(`{"login":%q,"password":%q}`, credentials.Login, credentials.Password)
	onSale := v.standing()

	for _, route := range []struct {
		name, target string
		body         func() string // nil for a GET
	}{
		{"standing", "/api/auctions/1/bid?after=0", nil},
		{"profile", "/api/me", nil},
		{"auctions", "/api/auctions?page=3", nil},
		{"auction", "/api/auctions/2", nil},
		{"items", "/api/auctions/2/items?page=1", nil},
		{"item-on-sale", "/api/auctions/2/item", nil},
		{"item", "/api/items/2", nil},
		{"bids", "/api/me/bids?page=0", nil},
		{"attendances", "/api/me/attendances?page=0", nil},
		{"purchases", "/api/me/purchases?page=0", nil},
		{"thumbnail", item.Thumbnail.URL, nil},
		{"full-image", item.Full.URL, nil},
		{"login", "/api/login", func() string { return login }},
		{"attend", "/api/auctions/2/attend", func() string { return "" }},
		{"place-bid", "/api/auctions/1/bids", func() string {
			onSale.Price++
			return fmt.Sprintf(`{"item":%d,"amount":%d}`, onSale.Item, onSale.Price)
		}},
	} {
		b.Run(route.name, func(b *testing.B) {
			r := httptest.NewRequestWithContext(b.Context(), http.MethodGet, route.target, nil)
			r.Header.Set("Authorization", "Bearer "+v.Token)
			w := &sink{header: http.Header{}}
			b.ReportAllocs()
			for b.Loop() {
				if route.body != nil {
					r.Method, r.Body = http.MethodPost, io.NopCloser(strings.NewReader(route.body()))
				}
				if v.app.ServeHTTP(w, r); w.status != http.StatusOK {
					b.Fatalf("status %d", w.status)
				}
			}
		})
	}
}

func BenchmarkHashPassword(b *testing.B) {
	salt := make([]byte, serve.SaltBytes)
	for b.Loop() {
		if _, err := serve.HashPassword("0123456789abcdef", salt); err != nil {
			b.Fatal(err)
		}
	}
}
