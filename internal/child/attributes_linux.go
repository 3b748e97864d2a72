package child

import "syscall"

func attributes(c Command) *syscall.SysProcAttr {
	if c.Apart {
		return &syscall.SysProcAttr{Setpgid: true}
	}
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
