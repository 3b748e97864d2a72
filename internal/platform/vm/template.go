package vm

import (
	"context"
	"sync"
	"time"

	"tilemark/internal/node"
)

// Template is a run's copy of the image in one place, from which guests are cloned.
// The functions of a run's templates are called one at a time.
type Template struct {
	// Place tells a run's templates apart, if it has several: one in each storage pool, say.
	Place string
	// Exists reports whether it is there, perhaps because another place shares the storage.
	Exists func(ctx context.Context) (bool, error)
	// Import makes it from a file on this machine.
	Import func(ctx context.Context, image string) error
	// Discard removes whatever a failed Import has left.
	Discard func(ctx context.Context) error
}

// templates makes each of a run's templates once.
type templates struct {
	image   Image
	flavour node.Flavour

	mu sync.Mutex
	// discardPartial removes what the last import left. It is nil unless that failed.
	discardPartial func(context.Context) error
	// failed is the last import that failed for another reason than its caller's cancellation.
	failed failedImport
}

type failedImport struct {
	place string
	at    time.Time
	err   error
}

// provide imports a template unless it is there. Callers that were waiting for an import that failed share its error,
// so that a hundred guests do not each send the image in vain. A later caller tries again.
func (t *templates) provide(ctx context.Context, template Template) error {
	asked := time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.failed.place == template.Place && asked.Before(t.failed.at) {
		return t.failed.err
	}
	// A partial template goes first, wherever it is, since another place on the same storage would take it for whole.
	if t.discardPartial != nil {
		if err := t.discardPartial(ctx); err != nil {
			return err
		}
		t.discardPartial = nil
	}
	exists, err := template.Exists(ctx)
	if exists || err != nil {
		return err
	}
	err = t.importImage(ctx, template)
	if err != nil && ctx.Err() == nil {
		t.failed = failedImport{place: template.Place, at: time.Now(), err: err}
	}
	return err
}

func (t *templates) importImage(ctx context.Context, template Template) error {
	file, err := t.image.file(ctx, t.flavour)
	if err != nil {
		return err
	}
	err = template.Import(ctx, file)
	if err != nil {
		t.discardPartial = template.Discard
	}
	return err
}
