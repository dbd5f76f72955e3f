//go:build !linux

package sandbox

import (
	"os/exec"

	"github.com/pkg/errors"
)

var errNeedsLinux = errors.New("the lab needs Linux, for its namespaces; run it in a Linux virtual machine")

// Start needs Linux.
func Start(*exec.Cmd, string, Lifetime) error { return errNeedsLinux }

// Enter needs Linux.
func Enter(string) error { return errNeedsLinux }

// Join needs Linux.
func Join(string, ...string) (*exec.Cmd, error) { return nil, errNeedsLinux }

// Kill has nothing to end where no sandbox can start.
func Kill(string) error { return nil }
