//go:build !linux

package boot

import "github.com/pkg/errors"

// Boot needs Linux.
func Boot(Config) error { return errors.New("real nodes need Linux") }
