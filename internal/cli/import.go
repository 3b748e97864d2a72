package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"tilemark/internal/imported"
	"tilemark/internal/report"
	"tilemark/internal/result"
	"tilemark/internal/toolout"
)

func importCommand() *cobra.Command {
	var flag formatFlag
	var out string
	cmd := &cobra.Command{
		Use:     "import FILE...",
		Short:   "Read other tools' output as a result; several files of one kind are repeats",
		Long:    fmt.Sprintf("Read other tools' output as a result. Several files of one kind are repeats.\nThe kind is known by content: %v.", toolout.Tools()),
		Example: "  tilemark import old/*.json --out old-array && tilemark import new/*.json --out new-array\n  tilemark compare old-array new-array",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			format, err := flag.format()
			if err == nil && cmd.Flags().Changed("out") {
				err = result.CheckFree(out)
			}
			if err != nil {
				return err
			}
			files, err := readImports(args)
			if err != nil {
				return badInput{err}
			}
			run := result.Run{Summary: imported.Summary(files, time.Now().UTC())}
			if out != "" {
				if err := saveImport(out, run, files); err != nil {
					return err
				}
				fmt.Fprintln(cmd.ErrOrStderr(), "Report:", filepath.Join(out, result.ReportFile))
			}
			return report.Write(cmd.OutOrStdout(), run, format)
		},
	}
	flag.register(cmd)
	cmd.Flags().StringVar(&out, "out", "", "also save the run folder `DIR`, which must be new or empty")
	return cmd
}

// readImports says what is wrong with every file at once.
func readImports(names []string) (files []imported.File, all error) {
	for _, name := range names {
		file := imported.File{Name: name}
		var err error
		if file.Content, err = readImport(name); err == nil {
			file.Output, err = toolout.Parse(file.Content)
		}
		if failed, ok := errors.AsType[*fs.PathError](err); ok {
			err = failed.Err
		}
		if files = append(files, file); err != nil {
			all = errors.Join(all, fmt.Errorf("%s: %w", name, err))
		}
	}
	return files, all
}

func readImport(name string) ([]byte, error) {
	const most = 256 << 20
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, most+1))
	if len(content) > most {
		return nil, errors.New("this is larger than 256 MiB, which no tool's result is")
	}
	return content, err
}

func saveImport(out string, run result.Run, files []imported.File) error {
	folder, err := result.Create(out)
	if err != nil {
		return err
	}
	defer folder.Close()
	for i, file := range files {
		if err := folder.WriteImported(i+1, file.Name, file.Content); err != nil {
			return err
		}
	}
	return errors.Join(folder.WriteSummary(run.Summary), seal(folder, run))
}
