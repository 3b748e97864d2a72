package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"tilemark/internal/child"
	"tilemark/internal/progress"
	"tilemark/internal/record"
	"tilemark/internal/result"
)

// hook runs one of a variant's commands, if it has that one, and keeps its output.
func (r *rounds) hook(ctx context.Context, t turn, when string, words []string) error {
	if words == nil {
		return nil
	}
	r.Display.Update(progress.Status{Phase: progress.Phase(fmt.Sprintf("running %q", when)), Turn: t.Turn})
	log, err := r.series.runHook(ctx, t.Turn, when, words)
	return errors.Join(err, keepHookLog(r.Folder, log))
}

// runHook returns a command's entry for the log, even beside an error.
func (s *Series) runHook(ctx context.Context, t record.Turn, when string, words []string) (log []byte, _ error) {
	limited, cancel := child.Within(ctx, s.HookTimeout)
	defer cancel()
	now := time.Now().UTC().Format(time.RFC3339)
	heading := fmt.Sprintf("== %s, repeat %d: %s, at %s\n", t.Variant, t.Repeat, when, now)
	output, err := child.Run(limited, child.Command{
		Words: words, Dir: s.HookDir, Apart: true,
		Env: []string{"TILEMARK_VARIANT=" + t.Variant, fmt.Sprint("TILEMARK_REPEAT=", t.Repeat)},
	})
	if err != nil {
		err = cmp.Or(ctx.Err(), fmt.Errorf("its %q command: %w", when, err))
	}
	return []byte(heading + s.Redact(string(output))), err
}

func keepHookLog(folder *result.Folder, log []byte) error {
	return folder.AppendNodeFile("controller", "hooks.log", log)
}
