package cli_test

import "testing"

func TestServeRefusesBadInput(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.start("serve", "mial").end(2, `did you mean "mail"`)
	d.start("serve", "mail", "--listen", "8080").end(2, "HOST:PORT")
	d.expectNothingLeft()
}
