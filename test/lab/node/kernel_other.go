//go:build !linux

package node

import (
	"syscall"

	"github.com/pkg/errors"
)

var errNeedsLinux = errors.New("real nodes need Linux")

func createBridge() error                 { return errNeedsLinux }
func plugIn(slot, int) error              { return errNeedsLinux }
func unplug(slot) error                   { return errNeedsLinux }
func ownNamespaces() *syscall.SysProcAttr { return nil }
