package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"tilemark/internal/importer/toolout"
	"tilemark/internal/record"
)

// coversFlag is what imported watts measure. It is empty unless the user has said.
type coversFlag record.Coverage

func (f *coversFlag) register(cmd *cobra.Command) {
	cmd.Flags().Var(f, "covers", "`WHAT` the files' watts measure: server, storage or cpu")
}

func (f *coversFlag) String() string { return string(*f) }

func (f *coversFlag) Type() string { return "string" }

func (f *coversFlag) Set(value string) error {
	known := []record.Coverage{record.CoversServer, record.CoversStorage, record.CoversCPU}
	if !slices.Contains(known, record.Coverage(value)) {
		return errors.New("it must be server, storage or cpu")
	}
	*f = coversFlag(value)
	return nil
}

// apply gives a file's watts the coverage that the user stated, or asks for one where the file leaves it in doubt.
func (f *coversFlag) apply(out toolout.Output, err error) (toolout.Output, error) {
	ambiguity, ambiguous := errors.AsType[*toolout.CoverageError](err)
	switch {
	case ambiguous && *f == "":
		return out, fmt.Errorf("%w; say what it measures with --covers server, storage or cpu", err)
	case ambiguous:
		out = ambiguity.Output
	case err != nil || *f == "":
		return out, err
	}
	for i, metric := range out.Metrics {
		if metric.Of.Covers != "" {
			out.Metrics[i].Of.Covers = record.Coverage(*f)
		}
	}
	return out, nil
}
