package run

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"tilemark/internal/plan"
	"tilemark/internal/platform"
	"tilemark/internal/runfolder"
)

// foreignSwitchError says that a dead run's "after" is due, and that the study at hand does not have that command.
type foreignSwitchError struct{ mark *switchMark }

func (e foreignSwitchError) Error() string {
	return fmt.Sprintf("the dead run in %s has left the \"before\" of its variant %s in force; "+
		"run `tilemark clean %s` with that run's variables, or undo it yourself and remove %s",
		e.mark.Folder, e.mark.Variant, filepath.Join(e.mark.Folder, runfolder.StudyFile), e.mark.home.Path)
}

// switchBackDeadRuns runs each "after" of this study that a dead run still owes, and returns what that undid.
// The error foreign reports the commands that are owed by runs of other studies.
func (r *Runner) switchBackDeadRuns(ctx context.Context, dryRun bool) (undone []platform.Resource, foreign, all error) {
	marks, all := abandonedSwitches()
	for _, mark := range marks {
		due, err := r.switchBackDeadRun(ctx, mark, dryRun)
		mark.home.Release()
		if _, ok := errors.AsType[foreignSwitchError](err); ok {
			foreign = errors.Join(foreign, err)
			continue
		}
		if due && err == nil {
			undone = append(undone, platform.Resource{Kind: "the setting of variant", ID: mark.Variant})
		}
		all = errors.Join(all, err)
	}
	return undone, foreign, all
}

// switchBackDeadRun also tells the run's folder, if that is still there, so that a resume does not run "after" again.
func (r *Runner) switchBackDeadRun(ctx context.Context, mark *switchMark, dryRun bool) (due bool, _ error) {
	run, err := runfolder.Read(mark.Folder)
	if err != nil || !run.Summary.Started.Equal(mark.Started) {
		return true, r.runDueAfter(ctx, mark, dryRun, nil)
	}
	folder, run, err := runfolder.Reopen(mark.Folder)
	if errors.Is(err, runfolder.ErrLive) {
		return false, nil // it has been resumed, and sees to this itself
	} else if err != nil {
		return true, errors.Join(r.runDueAfter(ctx, mark, dryRun, nil), err)
	}
	defer folder.Close()
	entry := entryOf(run.Summary, mark.RepeatID)
	if entry == nil || !entry.Switched { // "after" has run since the mark was made
		if dryRun {
			return false, nil
		}
		return false, mark.home.Remove()
	}
	return true, r.runDueAfter(ctx, mark, dryRun, func(log []byte, succeeded bool) error {
		entry.Switched = !succeeded
		out := &sink{redact: r.Redact, folder: folder}
		_, changes := run.Changes() // a folder without hashes has some
		err := errors.Join(folder.WriteSummary(run.Summary), out.appendHookLog(log))
		if err == nil && changes == nil {
			err = folder.Seal()
		}
		return err
	})
}

// runDueAfter runs the command that a mark stands for. Then it calls note, unless that is nil.
func (r *Runner) runDueAfter(ctx context.Context, mark *switchMark, dryRun bool, note func([]byte, bool) error) error {
	bed := r.testbedOf(mark.Variant)
	if bed == nil {
		return foreignSwitchError{mark}
	}
	hash, err := mark.hash(r.HookDir, bed.Variant.After)
	switch {
	case err != nil:
		return err
	case !bytes.Equal(hash, mark.Command):
		return foreignSwitchError{mark}
	case dryRun:
		return nil
	}
	log, failed := r.runHook(context.WithoutCancel(ctx), mark.RepeatID, "after", bed.Variant.After)
	if note != nil {
		err = note(log, failed == nil)
	}
	if failed != nil {
		return errors.Join(err, fmt.Errorf("%w\nMend that, or undo the dead run's setting yourself and remove %s",
			bed.WrapError(failed), mark.home.Path))
	}
	return errors.Join(err, mark.home.Remove())
}

// undoDeadSwitches keeps a run from being measured under the "before" of a dead one.
// A setting left by another study stops only a run that has commands itself, since those may switch the same thing.
func (r *Runner) undoDeadSwitches(ctx context.Context, out *sink) error {
	undone, foreign, err := r.switchBackDeadRuns(ctx, false)
	for _, setting := range undone {
		out.warn(fmt.Sprintf("A dead run had left %v in force. Its \"after\" has been run.", setting))
	}
	hasCommands := func(a *plan.Arm) bool { return a.Variant.Before != nil || a.Variant.After != nil }
	if slices.ContainsFunc(r.Arms, hasCommands) {
		return errors.Join(err, foreign)
	}
	if err := errors.Join(err, foreign); err != nil {
		out.warn(out.sentence(err.Error()) + ".")
	}
	return nil
}

// takeOverOwnMarks holds the marks that a run left when it was killed, while it is resumed.
// Its summary says what is due.
func takeOverOwnMarks(started time.Time) (remove func() error) {
	marks, _ := abandonedSwitches() // undoDeadSwitches reports one that is damaged
	var own []*switchMark
	for _, mark := range marks {
		if mark.Started.Equal(started) {
			own = append(own, mark)
		} else {
			mark.home.Release()
		}
	}
	return func() (all error) {
		for _, mark := range own {
			all = errors.Join(all, mark.home.Remove())
		}
		return all
	}
}
