package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"tilemark/internal/exporter"
	"tilemark/internal/harness"
	"tilemark/internal/progress"
	"tilemark/internal/record"
	"tilemark/internal/report"
	"tilemark/internal/result"
	"tilemark/internal/study"
)

// runFlags are the flags of "run".
type runFlags struct {
	studyFlags
	out, resume, metrics string
	gate                 bool
}

func runCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run [STUDY]",
		Short: "Run a study file, or a built-in study; the default is auction",
		Example: "  tilemark run\n  tilemark run --profile standard --set nodes.auction.cpus=4\n" +
			"  tilemark run --set 'load={users: [500, 1000]}'\n  tilemark run --resume results/auction-20260101-120000",
		RunE: flags.run,
	}
	flags.register(cmd)
	cmd.Flags().StringVar(&flags.out, "out", "", "the run folder `DIR`, which must be new or empty (default results/NAME-TIME)")
	cmd.Flags().StringVar(&flags.resume, "resume", "", "go on with the interrupted run in `DIR`, keeping its finished steps")
	cmd.Flags().StringVar(&flags.metrics, "metrics-listen", "", "serve the live figures to Prometheus at `HOST:PORT`/metrics")
	cmd.Flags().BoolVar(&flags.gate, "gate", false, "exit as compare would, holding each variant against the first")
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command, args []string) error {
	screen := newScreen(cmd.ErrOrStderr())
	defer screen.Close()
	session := harness.Session{Display: screen, Version: version(), Gated: f.gate}
	open := f.openNew
	if cmd.Flags().Changed("resume") {
		open = f.reopen
	}
	series, err := open(cmd, args, &session)
	defer series.Disconnect()
	if session.Folder != nil {
		defer session.Folder.Close()
	}
	if err != nil {
		return err
	}
	if earlier := session.Earlier; earlier != nil && earlier.Gated {
		f.gate = true // the run was started to be decided by its gate
	}
	if f.gate && (series != nil && len(series.Variants) < 2 || series == nil && len(session.Earlier.Variants) < 2) {
		return badInputf("--gate needs a study with two or more \"variants\"; to hold one run against another, use \"tilemark compare\"")
	}
	if session.Earlier != nil && session.Earlier.Complete {
		screen.Warn("This run is already complete.")
		return errors.Join(f.present(cmd.OutOrStdout(), session.Folder), f.exit(withCurrentGate(*session.Earlier)))
	}

	if cmd.Flags().Changed("metrics-listen") {
		live, err := exporter.Listen(f.metrics, screen)
		if err != nil {
			return badInputf("--metrics-listen: %w", err)
		}
		defer live.Close()
		session.Display, session.Recorded = live, live.Record
		fmt.Fprintln(cmd.ErrOrStderr(), "Live figures:", live.URL())
	}
	ctx, stop := interruptible(cmd, screen.Warn)
	defer stop()
	if err := series.Preflight(ctx, screen.Warn, session.Earlier != nil); err != nil {
		return redact(err, series)
	}
	if session.Folder == nil {
		if session.Folder, err = f.create(series); err != nil {
			return err
		}
		defer session.Folder.Close()
	}
	if err := session.Folder.Unseal(); err != nil {
		return err
	}
	summary, err := harness.Run(ctx, series, session)
	screen.Close()
	interrupted := errors.Is(err, context.Canceled)
	if err = errors.Join(withoutCancel(err), f.present(cmd.OutOrStdout(), session.Folder)); err != nil {
		fmt.Fprintln(cmd.ErrOrStderr(), "tilemark:", series.Redact(err.Error()))
	}
	switch {
	case interrupted:
		return exitInterrupted
	case err != nil:
		return exitFault
	default:
		return f.exit(summary)
	}
}

func (f *runFlags) exit(summary record.Summary) exitCode {
	if f.gate && summary.Gate != nil {
		return exitFor(summary.Gate.Verdict)
	}
	return exitFor(summary.Verdict)
}

// withoutCancel returns what went wrong besides the interrupt itself.
func withoutCancel(err error) error {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		if errors.Is(err, context.Canceled) {
			return nil
		}
		return err
	}
	var rest error
	for _, part := range joined.Unwrap() {
		rest = errors.Join(rest, withoutCancel(part))
	}
	return rest
}

// openNew plans a new run. Its folder is made later, once nothing stands in its way.
func (f *runFlags) openNew(cmd *cobra.Command, args []string, _ *harness.Session) (*harness.Series, error) {
	series, err := f.plan(cmd.Context(), args)
	switch {
	case err != nil || !cmd.Flags().Changed("out"):
		return series, err
	case f.out == "":
		return nil, badInputf("--out is empty")
	default:
		return series, result.CheckFree(f.out)
	}
}

func (f *runFlags) create(series *harness.Series) (*result.Folder, error) {
	if f.out != "" {
		return result.Create(f.out)
	}
	named := study.Study{Name: series.Name()}
	return result.CreateUnder("results", named.Slug(), time.Now().UTC())
}

// reopen plans an interrupted run from the study in its folder.
func (f *runFlags) reopen(cmd *cobra.Command, args []string, session *harness.Session) (*harness.Series, error) {
	if len(args) > 0 || slices.ContainsFunc([]string{"out", "set", "profile", "encoding"}, cmd.Flags().Changed) {
		return nil, badInputf("--resume goes on with the study in the run folder, " +
			"so it takes no study, --set, --profile, --encoding or --out")
	}
	folder, earlier, err := result.Reopen(f.resume)
	if err != nil {
		return nil, err
	}
	session.Folder, session.Earlier = folder, &earlier.Summary
	if earlier.Sealed() { // new hashes would vouch for an edit, and so would an exit code
		if _, changes := earlier.Changes(result.StudyFile, result.ReportFile); changes != nil {
			return nil, badInputf("%s cannot be resumed: %s", folder.Dir(), strings.TrimSuffix(changes[0], "."))
		}
	}
	if earlier.Summary.Complete {
		return nil, nil
	}
	text, err := earlier.Study()
	if err != nil {
		return nil, err
	}
	series, err := planOf(cmd.Context(), study.Source{Name: filepath.Join(folder.Dir(), result.StudyFile), Dir: folder.Dir(), Text: text}, study.Options{})
	if err != nil {
		return nil, err
	}
	reason, err := series.Mismatch(cmd.Context(), earlier)
	if reason != "" {
		return series, badInputf("%s cannot be resumed: %s", folder.Dir(), reason)
	}
	return series, err
}

// present seals the run folder with its report, unless it is sealed, and prints the closing summary. Both come from the folder alone.
func (f *runFlags) present(stdout io.Writer, folder *result.Folder) error {
	run, err := result.Read(folder.Dir())
	if err != nil {
		return err
	}
	if !run.Sealed() {
		err = seal(folder, run)
	}
	// The summary opens with the verdict that decides this command's exit code.
	run.Summary = withRulesNoted(withCurrentGate(run.Summary))
	run.Summary.Gated = f.gate
	if err := errors.Join(err, report.Write(stdout, run, report.Text)); err != nil {
		return err
	}
	_, err = fmt.Fprintf(stdout, "\nReport: %s\n", filepath.Join(folder.Dir(), result.ReportFile))
	return err
}

func newScreen(stderr io.Writer) *progress.Screen {
	file, ok := stderr.(*os.File)
	terminal := ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
	return progress.New(stderr, terminal, terminal && os.Getenv("NO_COLOR") == "")
}
