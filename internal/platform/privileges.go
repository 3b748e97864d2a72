package platform

import "tilemark/internal/node"

// LinuxCapabilities returns the fewest capabilities that give a container's root some privileges.
func LinuxCapabilities(p node.Privileges) (all []string) {
	if p.Has(node.SwitchUser | node.OwnSystem) {
		all = append(all, "CHOWN", "DAC_OVERRIDE", "KILL", "SETGID", "SETUID")
	}
	if p.Has(node.OwnSystem) {
		all = append(all, "FOWNER", "FSETID", "SYS_CHROOT")
	}
	if p.Has(node.OwnNetwork) {
		all = append(all, "NET_ADMIN", "NET_BROADCAST", "NET_RAW")
	}
	return all
}
