package child

import "syscall"

func attributes(c Command) *syscall.SysProcAttr {
	if c.Apart {
		return &syscall.SysProcAttr{Setpgid: true}
	}
	a := &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if c.As != Ourselves {
		a.Credential = &syscall.Credential{Uid: NobodyID, Gid: NobodyID, NoSetGroups: c.As == Masked}
	}
	if c.As == Masked {
		a.Cloneflags = syscall.CLONE_NEWUSER
		a.UidMappings = []syscall.SysProcIDMap{{ContainerID: NobodyID, HostID: 0, Size: 1}}
		a.GidMappings = []syscall.SysProcIDMap{{ContainerID: NobodyID, HostID: syscall.Getegid(), Size: 1}}
	}
	return a
}
