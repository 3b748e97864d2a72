package cli

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"tilemark/internal/importer"
	"tilemark/internal/importer/toolout"
	"tilemark/internal/judge/conclude"
	"tilemark/internal/report"
	"tilemark/internal/runfolder"
	"tilemark/internal/support/textfile"
)

func importCommand() *cobra.Command {
	var flag formatFlag
	var encodingName encodingFlag
	var covers coversFlag
	var out string
	cmd := &cobra.Command{
		Use:   "import FILE...",
		Short: "Read other tools' output as a result; several files of one kind are repeats",
		Long: fmt.Sprintf("Read other tools' output as a result. Several files of one kind are repeats.\n"+
			"The kind is known by content: %v.", toolout.Tools()),
		Example: "  tilemark import old/*.json --out old-array && tilemark import new/*.json --out new-array\n" +
			"  tilemark compare old-array new-array",
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			format, err := flag.format()
			if err == nil && cmd.Flags().Changed("out") {
				err = runfolder.CheckFree(out)
			}
			if err != nil {
				return err
			}
			encoding, err := encodingName.lookup()
			if err != nil {
				return err
			}
			files, originals, err := readImports(args, encoding, covers, out != "")
			for _, kept := range originals {
				defer kept.Close()
			}
			if err != nil {
				return badInput{err}
			}
			run := runfolder.Run{Summary: importer.Summary(files, time.Now().UTC())}
			run.Summary.Departures = conclude.Departures(run.Summary)
			if out != "" {
				if err := saveImport(out, run, files, originals); err != nil {
					return err
				}
				fmt.Fprintln(cmd.ErrOrStderr(), "Report:", filepath.Join(out, runfolder.ReportFile))
			}
			return report.Write(cmd.OutOrStdout(), run, format)
		},
	}
	flag.register(cmd)
	encodingName.register(cmd, "the files")
	covers.register(cmd)
	cmd.Flags().StringVar(&out, "out", "", "also save the run folder `DIR`, which must be new or empty")
	return cmd
}

// original is the bytes that were parsed, even if their file has grown since, or was a pipe.
type original struct {
	*os.File
	size int64
}

// readImports reads the files, and joins the errors of all of them.
// If keep is true it also returns their originals, which the caller must close.
func readImports(
	names []string, encoding textfile.Encoding, covers coversFlag, keep bool,
) (files []importer.File, originals []original, all error) {
	for _, name := range names {
		file, kept, err := readImport(name, encoding, covers, keep)
		if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Path == name {
			err = failed.Err
		}
		files = append(files, file)
		if err != nil {
			all = errors.Join(all, fmt.Errorf("%s: %w", name, err))
		}
		if kept.File != nil {
			originals = append(originals, kept)
		}
	}
	return files, originals, all
}

func readImport(
	name string, encoding textfile.Encoding, covers coversFlag, keep bool,
) (file importer.File, kept original, err error) {
	source, err := os.Open(name)
	if err != nil {
		return file, kept, err
	}
	digest := sha256.New()
	content := io.TeeReader(source, digest)
	info, err := source.Stat()
	if keep && err == nil && info.Mode().IsRegular() {
		kept.File = source
	} else {
		defer source.Close()
	}
	if err == nil && info.Size() > int64(toolout.LargestEsxtop) {
		return file, kept, toolout.LargestEsxtop.Exceeded()
	}
	if keep && kept.File == nil {
		kept.File, err = os.CreateTemp("", "tilemark-import-")
		if err != nil {
			return file, kept, err
		}
		if err := os.Remove(kept.Name()); err != nil {
			return file, kept, err
		}
		content = io.TeeReader(content, kept.File)
	}
	file.Output, err = covers.apply(toolout.Read(content, encoding))
	file.Name = name
	file.Digest = [sha256.Size]byte(digest.Sum(nil))
	if keep && err == nil {
		kept.size, err = kept.Seek(0, io.SeekCurrent)
	}
	return file, kept, err
}

func saveImport(out string, run runfolder.Run, files []importer.File, originals []original) error {
	folder, err := runfolder.Create(out)
	if err != nil {
		return err
	}
	defer folder.Close()
	for i, file := range files {
		content := io.NewSectionReader(originals[i], 0, originals[i].size)
		if err := folder.WriteImported(i+1, file.Name, content); err != nil {
			return err
		}
	}
	return errors.Join(folder.WriteSummary(run.Summary), seal(folder, run))
}
