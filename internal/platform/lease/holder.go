package lease

import (
	"errors"
	"os"
	"syscall"

	"tilemark/internal/host/telemetry"
)

// Holder is the process that holds a lease. Once it has died, others on its machine need not wait for the term to end.
type Holder struct {
	// Machine names a boot and a namespace of process ids. It is empty on a system that has neither.
	Machine string `xml:"machine,attr,omitempty" json:"machine,omitempty"`
	PID     int    `xml:"pid,attr,omitempty" json:"pid,omitempty"`
}

// ThisProcess returns the holder of the leases that this process takes.
func ThisProcess() Holder {
	machine := telemetry.ProcessView()
	if machine == "" {
		return Holder{}
	}
	return Holder{Machine: machine, PID: os.Getpid()}
}

// gone reports whether the process is known to have ended.
func (h Holder) gone() bool {
	if h.Machine == "" || h.Machine != ThisProcess().Machine || h.PID <= 0 {
		return false
	}
	return errors.Is(syscall.Kill(h.PID, 0), syscall.ESRCH)
}
