package verify

import (
	"fmt"

	"tilemark/internal/record"
	"tilemark/internal/runfolder"
)

// Redraw returns a run's summary with each step, and all that follows from the steps, drawn again from its records.
func Redraw(run runfolder.Run) (drawn record.Summary, err error) {
	// A summary that has been edited can hold anything, even what no run could have given.
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("the summary does not fit its records (%v)", fault)
		}
	}()
	drawn, err = copyOf(run.Summary)
	if err == nil {
		err = new(Outcome).drawSteps(run, &drawn)
	}
	if err == nil {
		drawRun(&drawn)
	}
	return drawn, err
}
