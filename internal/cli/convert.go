package cli

import (
	"errors"
	"io/fs"

	"github.com/spf13/cobra"

	"tilemark/internal/convert"
	"tilemark/internal/support/textfile"
)

func convertCommand() *cobra.Command {
	var options convert.Options
	var encoding encodingFlag
	cmd := &cobra.Command{
		Use:   "convert FILE",
		Short: "Print a study made from a browser's HAR file, an OpenAPI document or a curl command",
		Example: "  tilemark convert session.har > my-site.yaml\n  tilemark convert openapi.yaml > my-api.yaml\n" +
			"  echo 'curl http://127.0.0.1:8080/' | tilemark convert -",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			decoder, err := encoding.lookup()
			if err != nil {
				return err
			}
			text, err := readConvertible(cmd, args[0], decoder)
			var study []byte
			if err == nil {
				study, err = convert.Study(text, options)
			}
			if failure, ok := errors.AsType[*fs.PathError](err); ok {
				err = failure.Err
			}
			if err != nil {
				return badInputf("cannot convert %s: %w", args[0], err)
			}
			_, err = cmd.OutOrStdout().Write(study)
			return err
		},
	}
	cmd.Flags().StringVar(&options.Origin, "origin", "",
		"keep a HAR file's requests to `URL`, and not those to the site that it used most")
	cmd.Flags().BoolVar(&options.NoAssets, "no-assets", false,
		"leave out a HAR file's images, styles, scripts and fonts")
	encoding.register(cmd, "the file")
	return cmd
}

// readConvertible reads a file or, for "-", standard input.
func readConvertible(cmd *cobra.Command, name string, encoding textfile.Encoding) (string, error) {
	var data []byte
	var err error
	if name == "-" {
		data, err = textfile.ReadAll(cmd.InOrStdin(), convert.Largest)
	} else {
		data, err = textfile.ReadFile(name, convert.Largest)
	}
	if err != nil {
		return "", err
	}
	return encoding.Decode(data)
}
