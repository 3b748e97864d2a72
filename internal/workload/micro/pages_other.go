//go:build !linux

package micro

import (
	"errors"

	"tilemark/internal/support/child"
)

func startWithPages(child.Command, bool) (*child.Process, error) { return nil, errors.ErrUnsupported }
