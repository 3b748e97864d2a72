package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"tilemark/internal/child"
	"tilemark/internal/progress"
)

// hook runs one of a variant's commands, if it has that one, and keeps its output.
func (r *rounds) hook(ctx context.Context, t turn, when string, words []string) error {
	if words == nil {
		return nil
	}
	r.Display.Update(progress.Status{Phase: progress.Phase(fmt.Sprintf("running %q", when)), Turn: t.Turn})
	limited, cancel := child.Within(ctx, r.series.HookTimeout)
	defer cancel()
	heading := fmt.Sprintf("== %s, repeat %d: %s, at %s\n", t.Variant, t.Repeat, when, time.Now().UTC().Format(time.RFC3339))
	output, err := child.Run(limited, child.Command{
		Words: words, Dir: r.series.HookDir, Apart: true,
		Env: []string{"TILEMARK_VARIANT=" + t.Variant, fmt.Sprint("TILEMARK_REPEAT=", t.Repeat)},
	})
	if err != nil {
		err = cmp.Or(ctx.Err(), fmt.Errorf("its %q command: %w", when, err))
	}
	return errors.Join(err, r.Folder.AppendNodeFile("controller", "hooks.log", []byte(heading+r.series.Redact(string(output)))))
}
