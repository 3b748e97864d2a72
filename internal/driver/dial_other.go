//go:build !linux

package driver

import "syscall"

func deferPortChoice(string, string, syscall.RawConn) error { return nil }
