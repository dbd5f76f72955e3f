package store

import (
	"context"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
)

// Lock is a node-wide lock. It ends with the process that holds it.
type Lock string

const (
	// Admission is held briefly, to decide whether a job may start and to start it.
	Admission Lock = wire.StateDir + "/admission.lock"
	// Work is held for as long as a job's steps run. Only its holder writes to an existing journal.
	Work Lock = wire.StateDir + "/work.lock"
)

const (
	lockTimeout  = time.Minute
	lockInterval = 50 * time.Millisecond
)

// Acquire waits for the lock, but not for as long as a job may hold it.
func (l Lock) Acquire(ctx context.Context, h host.Host) (release func(), err error) {
	if err := host.MakeDir(h, wire.StateDir); err != nil {
		return nil, err
	}
	for deadline := h.Now().Add(lockTimeout); ; {
		release, err := h.TryLock(string(l))
		if !errors.Is(err, host.ErrLocked) || h.Now().After(deadline) {
			return release, errors.Wrapf(err, "failed to take %s", l)
		}
		if err := h.Sleep(ctx, lockInterval); err != nil {
			return nil, err
		}
	}
}

// Held reports whether some process holds the lock.
func (l Lock) Held(h host.Host) (bool, error) {
	release, err := h.TryLock(string(l))
	if errors.Is(err, host.ErrLocked) {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	release()
	return false, nil
}
