package store

import (
	"bytes"
	"encoding/json"
	"syscall"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
)

const (
	reserveFile  = wire.StateDir + "/reserve"
	reserveBytes = 256 << 10
)

// Reserve sets disk space aside, so that a job can still be recorded once something else has filled the disk.
func (s Store) Reserve() error {
	if exists, err := host.Exists(s.Files, reserveFile); exists || err != nil {
		return err
	}
	return errors.Wrap(host.WriteFile(s.Files, reserveFile, 0o600, bytes.Repeat([]byte{0}, reserveBytes)), "failed to set space aside for the journal")
}

// Unreserve gives that space back.
func (s Store) Unreserve() error {
	if err := host.Remove(s.Files, host.Beside(reserveFile)); err != nil {
		return err
	}
	return host.Remove(s.Files, reserveFile)
}

// WriteJSON replaces a small file atomically and durably. On a full disk it draws on the reserve.
func (s Store) WriteJSON(name string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return errors.Wrapf(err, "failed to encode %s", name)
	}
	data = append(data, '\n')
	if err = host.WriteFile(s.Files, name, 0o600, data); errors.Is(err, syscall.ENOSPC) && s.Unreserve() == nil {
		err = host.WriteFile(s.Files, name, 0o600, data)
	}
	return errors.Wrapf(err, "failed to write %s", name)
}
