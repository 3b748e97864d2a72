package harness

import (
	"context"
	"errors"

	"tilemark/internal/progress"
	"tilemark/internal/record"
	"tilemark/internal/result"
)

// Session is what a run needs beside its study.
type Session struct {
	Folder  *result.Folder
	Display progress.Display
	// Recorded, if not nil, is called with each record as it comes.
	Recorded func(record.Second)
	// Version is that of this program.
	Version string
	// Gated is true if the gate is to decide the run.
	Gated bool
	// Unwatched leaves this machine's other programs unwatched.
	Unwatched bool
	// Earlier is the summary of the interrupted run that this one goes on with, if any.
	Earlier *record.Summary
}

// loneLog names a node's log in a study that runs once.
const loneLog = "agent.log"

// Run executes a study, keeping the run folder up to date, and removes all that
// it created. The summary holds what was measured even if there is an error.
func Run(ctx context.Context, series *Series, session Session) (record.Summary, error) {
	enter := startRun
	if session.Earlier != nil {
		enter = resumeRun
	}
	summary, err := enter(ctx, series, session)
	return summary, errors.Join(err, session.Folder.FlushSummary())
}

func startRun(ctx context.Context, series *Series, session Session) (record.Summary, error) {
	if err := session.Folder.WriteStudy(series.document.Resolved()); err != nil {
		return record.Summary{}, err
	}
	return executeRun(ctx, series, session)
}

func resumeRun(ctx context.Context, series *Series, session Session) (record.Summary, error) {
	earlier, err := byCurrentRules(result.Run{Dir: session.Folder.Dir(), Summary: *session.Earlier})
	if err != nil {
		return earlier, err
	}
	session.Earlier = &earlier
	removeMarks := takeOverOwnMarks(earlier.Started)
	if err := series.undoDeadSwitches(ctx, session.Display.Warn); err != nil {
		return earlier, err
	}
	summary, err := executeRun(ctx, series, session)
	return summary, errors.Join(err, removeMarks())
}

func executeRun(ctx context.Context, series *Series, session Session) (record.Summary, error) {
	if series.single() {
		r := &repeat{
			Session: session, plan: series.Plans[0], turn: record.Turn{Repeat: 1},
			keep: session.Folder.UpdateSummary, logName: loneLog,
		}
		err := r.perform(ctx)
		return r.summary, err
	}
	r := newRounds(series, session)
	err := r.play(ctx)
	if err == nil {
		r.whole.Complete = true
	} else {
		r.unfinished(&r.whole, series.Redact, err)
	}
	err = errors.Join(err, r.save())
	return r.whole, err
}
