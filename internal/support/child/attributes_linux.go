package child

import (
	"cmp"
	"syscall"
)

func attributes(c Command) *syscall.SysProcAttr {
	if c.Apart {
		return &syscall.SysProcAttr{Setpgid: true}
	}
	a := &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	as := cmp.Or(c.account, &account{user: NobodyID, group: NobodyID})
	if c.As != Ourselves {
		a.Credential = &syscall.Credential{Uid: as.user, Gid: as.group, Groups: as.groups, NoSetGroups: c.As == Masked}
	}
	if c.As == Masked {
		a.Cloneflags = syscall.CLONE_NEWUSER
		a.UidMappings = []syscall.SysProcIDMap{{ContainerID: int(as.user), HostID: 0, Size: 1}}
		a.GidMappings = []syscall.SysProcIDMap{{ContainerID: int(as.group), HostID: syscall.Getegid(), Size: 1}}
	}
	return a
}
