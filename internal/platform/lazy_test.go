package platform_test

import (
	"context"
	"errors"
	"testing"

	"tilemark/internal/platform"
)

func TestALazyValueIsMadeAgainOnlyAfterAFailure(t *testing.T) {
	tries := 0
	lazy := platform.Lazy[int]{Make: func(context.Context) (int, error) {
		tries++
		if tries == 1 {
			return 0, errors.New("not yet")
		}
		return tries, nil
	}}
	_, err := lazy.Get(t.Context())
	if _, known := lazy.Known(); err == nil || known {
		t.Errorf("after a failure, Get returned %v, and known is %v", err, known)
	}
	for range 2 {
		if got, err := lazy.Get(t.Context()); got != 2 || err != nil {
			t.Errorf("Get = %d, %v", got, err)
		}
	}
}
