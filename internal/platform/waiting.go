package platform

import (
	"context"
	"time"
)

type waitNoticeKey struct{}

// WithWaitNotices returns a context in which platforms tell the user, through say, what they are waiting for.
func WithWaitNotices(ctx context.Context, say func(sentence string)) context.Context {
	return context.WithValue(ctx, waitNoticeKey{}, say)
}

// Waiting gives the user a sentence, unless done is called within a few seconds.
func Waiting(ctx context.Context, sentence string) (done func()) {
	const noticeable = 3 * time.Second
	say, wanted := ctx.Value(waitNoticeKey{}).(func(string))
	if !wanted {
		return func() {}
	}
	timer := time.AfterFunc(noticeable, func() { say(sentence) })
	return func() { timer.Stop() }
}
