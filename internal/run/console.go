package run

import "io"

// Console returns a writer that removes the study's secrets, for commands that print and keep no run folder.
// A secret is recognised only within one write, so each write must hold whole lines.
func (r *Runner) Console(w io.Writer) io.Writer { return console{w: w, redact: r.Redact} }

type console struct {
	w      io.Writer
	redact func(string) string
}

func (c console) Write(text []byte) (int, error) {
	if _, err := io.WriteString(c.w, c.redact(string(text))); err != nil {
		return 0, err
	}
	return len(text), nil
}

// Printable returns an error whose text is without the study's secrets. It returns nil for nil.
func (r *Runner) Printable(err error) error {
	if err == nil {
		return nil
	}
	return printable{error: err, redact: r.Redact}
}

type printable struct {
	error
	redact func(string) string
}

func (p printable) Error() string { return p.redact(p.error.Error()) }
func (p printable) Unwrap() error { return p.error }
