package cli

import (
	"github.com/spf13/cobra"

	"tilemark/internal/support/textfile"
)

// encodingFlag is --encoding.
type encodingFlag struct{ name string }

func (f *encodingFlag) register(cmd *cobra.Command, of string) {
	cmd.Flags().StringVar(&f.name, "encoding", "",
		"the `ENCODING` of "+of+", such as windows-1252 (default UTF-8, or UTF-16 by its byte-order mark)")
	completeFlag(cmd, "encoding", "utf-8", "utf-16le", "windows-1252", "windows-1251", "shift_jis", "gbk")
}

func (f *encodingFlag) lookup() (textfile.Encoding, error) {
	encoding, err := textfile.LookupEncoding("--encoding", f.name)
	if err != nil {
		return encoding, badInput{err}
	}
	return encoding, nil
}
