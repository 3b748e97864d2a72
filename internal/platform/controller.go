package platform

import (
	"errors"
	"os"
	"syscall"

	"tilemark/internal/host/telemetry"
)

// Controller is the process that holds a lease. Another on its machine need not wait for a dead one's lease to end.
type Controller struct {
	// Machine names a boot and a namespace of process ids. It is empty where there are none to name.
	Machine string `xml:"machine,attr,omitempty" json:"machine,omitempty"`
	PID     int    `xml:"pid,attr,omitempty" json:"pid,omitempty"`
}

// ThisController returns our own process.
func ThisController() Controller {
	machine := telemetry.ProcessView()
	if machine == "" {
		return Controller{}
	}
	return Controller{Machine: machine, PID: os.Getpid()}
}

// Gone reports whether the process is known to have ended.
func (c Controller) Gone() bool {
	if c.Machine == "" || c.Machine != ThisController().Machine || c.PID <= 0 {
		return false
	}
	return errors.Is(syscall.Kill(c.PID, 0), syscall.ESRCH)
}
