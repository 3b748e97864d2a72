package child

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// account is a user of the system, with its groups.
type account struct {
	user, group uint32
	groups      []uint32
}

// SwitchTo has a command run as a user, who is written as in a Dockerfile: USER or USER:GROUP, by name or by number.
// The user is to work within a folder. It does nothing unless we are root.
func (c *Command) SwitchTo(who, folder string) error {
	if who == "" || os.Geteuid() != 0 {
		return nil
	}
	name, groupName, _ := strings.Cut(who, ":")
	found, err := lookUpUser(name)
	if err != nil {
		return fmt.Errorf("the node has no user %q", name)
	}
	groups, _ := found.GroupIds() // a user that is only a number has none
	if groupName != "" {
		found.Gid, groups = groupName, nil
		if group, err := user.LookupGroup(groupName); err == nil {
			found.Gid = group.Gid
		}
	}
	var ids []uint32
	for _, text := range append([]string{found.Uid, found.Gid}, groups...) {
		id, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return fmt.Errorf("the node has no group %q", text)
		}
		ids = append(ids, uint32(id))
	}
	if ids[0] == 0 {
		return nil
	}
	c.As, c.account = Nobody, &account{user: ids[0], group: ids[1], groups: ids[2:]}
	if !Reachable(folder) {
		c.As = Masked
	}
	c.Env = slices.Concat([]string{"HOME=" + cmp.Or(found.HomeDir, "/")}, c.Env)
	return nil
}

// lookUpUser takes any number for a user, as a container's runtime does.
func lookUpUser(name string) (*user.User, error) {
	if _, err := strconv.ParseUint(name, 10, 32); err != nil {
		return user.Lookup(name)
	}
	if found, err := user.LookupId(name); err == nil {
		return found, nil
	}
	return &user.User{Uid: name, Gid: "0"}, nil
}

// Own gives a file to the user to whom the command has been switched, if that user does not own ours already.
func (c Command) Own(path string) error {
	if c.As != Nobody || c.account == nil {
		return nil
	}
	return os.Lchown(path, int(c.account.user), int(c.account.group))
}

// SignalNamed reads a signal such as SIGINT, INT or 2. It returns 0 for anything else.
func SignalNamed(name string) syscall.Signal {
	if number, err := strconv.Atoi(name); err == nil {
		return syscall.Signal(number)
	}
	return unix.SignalNum("SIG" + strings.TrimPrefix(strings.ToUpper(name), "SIG"))
}

// Reachable reports whether any user may pass through a folder and all above it.
func Reachable(dir string) bool {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return false
	}
	for ; ; dir = filepath.Dir(dir) {
		info, err := os.Stat(dir)
		if err != nil || info.Mode()&0o001 == 0 {
			return false
		}
		if dir == "/" {
			return true
		}
	}
}
