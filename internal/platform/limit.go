package platform

import "errors"

// Limit is the error of a Create that failed because something in the setup ran out, such as a network's addresses.
// It says nothing of how much the platform carries, so a search that meets it ends with "at least".
// A limit that can be known beforehand belongs in Check, as a Blocker.
type Limit struct {
	Topic Topic
	// Cause says what ran out, and how to get more.
	Cause error
}

func (l *Limit) Error() string { return l.Cause.Error() }

func (l *Limit) Unwrap() error { return l.Cause }

// Exhausted marks an error as a Limit, and leaves its words as they are.
func Exhausted(topic Topic, cause error) error { return &Limit{Topic: topic, Cause: cause} }

// ErrSetup marks a Move or a Create that the platform refused outright, and would at any load.
var ErrSetup = errors.New("the platform is not set up for it")

// Refused marks an error as ErrSetup does, and leaves its words as they are.
func Refused(err error) error { return refused{err} }

type refused struct{ error }

func (r refused) Unwrap() []error { return []error{r.error, ErrSetup} }

// ErrInconclusive marks a Move or a Create whose outcome says nothing of the platform: the controller lost its way to
// the platform meanwhile, or the platform was busy with a task of its own on that node. The operation is done again.
var ErrInconclusive = errors.New("the platform was out of reach")

// OnlyLimit returns the limit of the setup that an error reports, or nil if it reports none, or another fault as well.
func OnlyLimit(err error) *Limit {
	for err != nil {
		switch e := err.(type) { //nolint:errorlint // it walks the tree itself, to see every branch
		case *Limit:
			return e
		case interface{ Unwrap() []error }:
			var limit *Limit
			for _, branch := range e.Unwrap() {
				if branch == ErrSetup { //nolint:errorlint // the mark itself is no fault of its own
					continue
				}
				limit = OnlyLimit(branch)
				if limit == nil {
					return nil
				}
			}
			return limit
		}
		err = errors.Unwrap(err)
	}
	return nil
}
