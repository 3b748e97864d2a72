package machine

import "os"

// IsThis reports whether a host is the machine that we run on. It goes by the name alone.
func IsThis(host string) bool {
	name, err := os.Hostname()
	return err == nil && name == host
}
