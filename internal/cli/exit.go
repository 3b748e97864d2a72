package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"tilemark/internal/record"
	"tilemark/internal/runfolder"
	"tilemark/internal/study"
)

// exitCode is a process's exit status. As an error, it stands for one that has already been printed.
type exitCode int

const (
	exitPass        exitCode = 0
	exitMissed      exitCode = 1
	exitBadInput    exitCode = 2
	exitInvalid     exitCode = 3
	exitFault       exitCode = 4
	exitInterrupted exitCode = 130
)

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

func exitFor(verdict record.Verdict) exitCode {
	switch verdict {
	case record.Pass:
		return exitPass
	case record.Fail:
		return exitMissed
	default:
		return exitInvalid
	}
}

// badInput is an error in what the user typed.
type badInput struct{ error }

func badInputf(format string, args ...any) error { return badInput{fmt.Errorf(format, args...)} }

// printError prints an error, and returns the exit code of its kind.
func printError(stderr io.Writer, err error) exitCode {
	if err == nil {
		return exitPass
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return code
	}
	if faults, ok := errors.AsType[*study.Faults](err); ok {
		fmt.Fprintln(stderr, faults) // each line starts with its file, as editors expect
		return exitBadInput
	}
	if errors.Is(err, context.Canceled) {
		return exitInterrupted
	}
	fmt.Fprintln(stderr, "tilemark:", err)
	_, typed := errors.AsType[badInput](err)
	if _, folder := errors.AsType[*runfolder.InputError](err); typed || folder {
		return exitBadInput
	}
	return exitFault
}
