package run

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/support/child"
)

// runHook runs one of a variant's commands. It returns the command's entry for the log, even beside an error.
func (r *Runner) runHook(ctx context.Context, t record.RepeatID, when string, words []string) (log []byte, _ error) {
	limited, cancel := child.Within(ctx, r.HookTimeout)
	defer cancel()
	now := time.Now().UTC().Format(time.RFC3339)
	heading := fmt.Appendf(nil, "== %s, repeat %d: %s, at %s\n", t.Variant, t.Repeat, when, now)
	output, err := child.Run(limited, child.Command{
		Words: words, Dir: r.HookDir, Apart: true,
		Env: []string{"TILEMARK_VARIANT=" + t.Variant, fmt.Sprint("TILEMARK_REPEAT=", t.Repeat)},
	})
	if err != nil {
		err = cmp.Or(ctx.Err(), fmt.Errorf("its %q command: %w", when, err))
	}
	return append(heading, output...), err
}
