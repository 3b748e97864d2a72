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
		mask := []syscall.SysProcIDMap{{ContainerID: NobodyID, HostID: 0, Size: 1}}
		a.Cloneflags, a.UidMappings, a.GidMappings = syscall.CLONE_NEWUSER, mask, []syscall.SysProcIDMap{{ContainerID: NobodyID, HostID: syscall.Getegid(), Size: 1}}
	}
	return a
}
