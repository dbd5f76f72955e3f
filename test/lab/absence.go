package lab

import (
	"sync"
	"syscall"

	"github.com/pkg/errors"
)

// StopManager freezes the manager, which to everything else is as if it were gone. start replaces it with a fresh
// one, and may be called more than once.
func (l *Lab) StopManager() (start func(), err error) {
	l.manager.mu.Lock()
	defer l.manager.mu.Unlock()
	return sync.OnceFunc(l.KillManager), errors.Wrap(syscall.Kill(l.manager.current.PID(), syscall.SIGSTOP), "stopping the manager")
}
