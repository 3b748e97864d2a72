package workload

import (
	"context"
	"time"
)

// Tryer is a Workload that can show what one of its users does.
type Tryer interface {
	// Try takes one user through once, in a driver.
	Try(ctx context.Context, target Target) ([]Tried, error)
}

// Tried is one operation of such a user. It holds secrets.
type Tried struct {
	Operation string
	// Exchanges has more than one if redirects were followed.
	Exchanges []Exchange
	// Used holds the variables that its request had, and Captured those that its reply set.
	Used, Captured []Pair
	// Failure is empty if it succeeded.
	Failure string
}

// Exchange is a request and its reply. Status is 0 if none came.
type Exchange struct {
	Method, URL    string
	Status         int
	Request, Reply Message
	Took           time.Duration
}

// Message is the header of a request or a reply, and the start of its body.
type Message struct {
	Header []Pair
	Body   []byte
}

// Pair is a header field or a variable.
type Pair struct{ Name, Value string }
