//go:build accept

package accept

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"

	"tilemark/internal/workload/auction/wire"
)

// contract is the OpenAPI document that a site serves, and a client that is held to it.
type contract struct {
	saleroom
	client   *http.Client
	document *openapi3.T
	router   routers.Router
	// succeeded holds the id of each operation that has.
	succeeded sync.Map
}

func readContract(t *testing.T, site saleroom) *contract {
	t.Helper()
	openapi3filter.RegisterBodyDecoder("image/jpeg", openapi3filter.FileBodyDecoder)
	// The certificate is made up anew for each start.
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, ForceAttemptHTTP2: true}
	t.Cleanup(transport.CloseIdleConnections)
	c := &contract{saleroom: site, client: &http.Client{Transport: transport, Timeout: wire.PollLimit + 15*time.Second}}
	response, err := c.client.Get(site.front + "/openapi.json")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if c.document, err = openapi3.NewLoader().LoadFromIoReader(response.Body); err == nil {
		c.router, err = legacy.NewRouter(c.document) // this validates the document
	}
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// caller makes requests of one server, with an account's token if it has one.
type caller struct {
	*contract
	wire.Session
	t      *testing.T
	server string
	// strays is true if its requests are meant to break the document.
	strays bool
}

func (c *contract) stranger(t *testing.T) caller { return caller{contract: c, t: t, server: c.front} }

// logIn takes the nth sample account.
func (c *contract) logIn(t *testing.T, n int) caller {
	t.Helper()
	who := c.stranger(t)
	who.Session = ask[wire.Session](who, "POST /api/login", wire.CredentialsOf(sampleSeed, n))
	return who
}

func (c caller) at(server string) caller { c.server = server; return c }
func (c caller) straying() caller        { c.strays = true; return c }

// jpegBody is a body that is not sent as JSON.
type jpegBody []byte

// exchange sends a request such as "GET /api/me". It is an error if the request or the reply does not fit the document.
func (c caller) exchange(ctx context.Context, line string, body any) (status int, reply []byte, err error) {
	request, err := c.request(ctx, line, body)
	if err != nil {
		return 0, nil, err
	}
	input := &openapi3filter.RequestValidationInput{Request: request, Options: &openapi3filter.Options{
		IncludeResponseStatus: true, SkipSettingDefaults: true,
		AuthenticationFunc: func(context.Context, *openapi3filter.AuthenticationInput) error {
			if c.Token == "" {
				return errors.New("there is no token")
			}
			return nil
		},
	}}
	if input.Route, input.PathParams, err = c.router.FindRoute(request); err != nil {
		return 0, nil, err
	}
	if err := openapi3filter.ValidateRequest(ctx, input); err != nil && !c.strays {
		return 0, nil, fmt.Errorf("the document forbids the request: %w", err)
	} else if err == nil && c.strays {
		return 0, nil, errors.New("the document allows the request")
	}
	response, err := c.client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	if reply, err = io.ReadAll(response.Body); err != nil {
		return 0, nil, err
	}
	if response.StatusCode == http.StatusOK {
		c.succeeded.Store(input.Route.Operation.OperationID, true)
	}
	return response.StatusCode, reply, openapi3filter.ValidateResponse(ctx, &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Options: input.Options,
		Status: response.StatusCode, Header: response.Header, Body: io.NopCloser(bytes.NewReader(reply)),
	})
}

func (c caller) request(ctx context.Context, line string, body any) (_ *http.Request, err error) {
	header := http.Header{}
	if c.Token != "" {
		header.Set("Authorization", "Bearer "+c.Token)
	}
	content, isPicture := body.(jpegBody)
	if isPicture {
		header.Set("Content-Type", "image/jpeg")
	} else if body != nil {
		header.Set("Content-Type", "application/json")
		if content, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	method, target, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(ctx, method, c.server+target, bytes.NewReader(content))
	if err == nil {
		request.Header = header
	}
	return request, err
}

// expect returns the body of a reply, which must have a status.
func (c caller) expect(want int, line string, body any) []byte {
	c.t.Helper()
	status, reply, err := c.exchange(c.t.Context(), line, body)
	if err != nil || status != want {
		c.t.Fatalf("%s: status %d, want %d: %.200s (%v)", line, status, want, reply, err)
	}
	return reply
}

func ask[Reply any](c caller, line string, body any) (reply Reply) {
	c.t.Helper()
	if err := json.Unmarshal(c.expect(http.StatusOK, line, body), &reply); err != nil {
		c.t.Fatalf("%s: %v", line, err)
	}
	return reply
}

func look[Reply any](c caller, format string, args ...any) Reply {
	c.t.Helper()
	return ask[Reply](c, "GET "+fmt.Sprintf(format, args...), nil)
}

// everyPage takes a target that ends in "?" or "&".
func everyPage[T wire.Auction | wire.Lot | wire.PastBid | wire.Attendance](c caller, target string) (entries []T) {
	c.t.Helper()
	for n := 0; ; n++ {
		page := look[wire.Page[T]](c, "%spage=%d", target, n)
		if entries = append(entries, page.Entries...); len(page.Entries) < wire.PageSize {
			expectSame(c.t, "the total of "+target, page.Total, len(entries))
			return entries
		}
	}
}

func expectSame[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func (c caller) list(title string) wire.Lot {
	c.t.Helper()
	return ask[wire.Lot](c, "POST /api/items", wire.NewItem{Title: title, Description: "As new.", Price: 10_00})
}

func auctionOf(items ...wire.ItemID) wire.NewAuction {
	return wire.NewAuction{Title: "An attic", Category: "Tools", Items: items}
}

// sell lists items, sets up an auction of them, and returns its first standing.
func (c caller) sell(titles ...string) wire.Standing {
	c.t.Helper()
	var items []wire.ItemID
	for _, title := range titles {
		items = append(items, c.list(title).ID)
	}
	return c.standing(ask[wire.Auction](c, "POST /api/auctions", auctionOf(items...)).ID, 0)
}

func (c caller) standing(auction wire.AuctionID, after wire.Seq) wire.Standing {
	c.t.Helper()
	return look[wire.Standing](c, "/api/auctions/%d/bid?after=%d", auction, after)
}

func bidsIn(auction wire.AuctionID) string { return fmt.Sprintf("POST /api/auctions/%d/bids", auction) }
func pictureOf(item wire.ItemID) string    { return fmt.Sprintf("POST /api/items/%d/picture", item) }
func attendIn(auction wire.AuctionID) string {
	return fmt.Sprintf("POST /api/auctions/%d/attend", auction)
}

func (c caller) bid(on wire.Standing, amount wire.Cents) wire.Outcome {
	c.t.Helper()
	return ask[wire.Outcome](c, bidsIn(on.Auction), wire.Offer{Item: on.Item, Amount: amount})
}
