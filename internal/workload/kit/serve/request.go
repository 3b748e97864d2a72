package serve

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strconv"
)

// PathID returns the part of the path that the route calls {id}.
func PathID(r *http.Request) (int64, error) {
	id, err := strconv.ParseInt(r.PathValue("id"), 10, 64)
	if err != nil || id < 1 {
		return 0, BadRequest("the id must be a positive whole number")
	}
	return id, nil
}

// Number returns a query parameter that must be a non-negative integer, or absent if the query lacks it.
func Number(r *http.Request, name string, absent int64) (int64, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return 0, BadRequest("the query is not well formed")
	}
	if !query.Has(name) {
		return absent, nil
	}
	n, err := strconv.ParseInt(query.Get(name), 10, 64)
	if err != nil || n < 0 {
		return 0, BadRequest(name + " must be a whole number, 0 or more")
	}
	return n, nil
}

const largestJSON = 16 << 10

// ReadJSON decodes a request's body.
func ReadJSON[Body any](r *http.Request) (body Body, err error) {
	data, err := io.ReadAll(io.LimitReader(r.Body, largestJSON+1))
	if err != nil {
		return body, BadRequest("the body could not be read")
	}
	if len(data) > largestJSON {
		return body, ErrBodyTooLarge
	}
	if err := json.Unmarshal(data, &body); err != nil {
		return body, BadRequest("the body is not the expected JSON: " + err.Error())
	}
	return body, nil
}
