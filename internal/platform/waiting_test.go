package platform

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyALongWaitIsToldOf(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var said []string
		ctx := WithWaitNotices(t.Context(), func(sentence string) { said = append(said, sentence) })
		for sentence, wait := range map[string]time.Duration{"short": time.Second, "long": 45 * time.Second} {
			done := Waiting(ctx, sentence)
			time.Sleep(wait)
			done()
		}
		time.Sleep(time.Minute)
		synctest.Wait()
		if !slices.Equal(said, []string{"long"}) {
			t.Errorf("the user was told %q", said)
		}
	})
}
