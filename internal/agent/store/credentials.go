package store

import (
	"encoding/json"
	"io/fs"
	"path"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// credentialsMark is on the disk for a job that came with credentials, so that their loss shows.
const credentialsMark = "has-credentials"

func credentialsFile(id string) string { return path.Join(wire.RunDir, id+".json") }

// KeepCredentials holds a job's credentials in memory, where only root can read them.
func (s Store) KeepCredentials(id string, credentials job.Credentials) error {
	data, err := json.Marshal(credentials) //nolint:gosec // They are meant for this file alone.
	if err == nil {
		err = host.MakeDir(s.Files, wire.RunDir)
	}
	if err == nil {
		err = host.WriteFile(s.Files, credentialsFile(id), 0o600, data)
	}
	return errors.Wrapf(err, "failed to keep the credentials of job %s", id)
}

// Credentials returns those that a job came with, which may be none.
func (s Store) Credentials(id string) (credentials job.Credentials, err error) {
	if marked, err := host.Exists(s.Files, file(id, credentialsMark)); !marked || err != nil {
		return credentials, err
	}
	data, err := host.ReadFile(s.Files, credentialsFile(id))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return credentials, errors.New("the source's credentials were lost in a reboot, and have not been delivered again")
	case err == nil && json.Unmarshal(data, &credentials) != nil:
		return credentials, errors.Errorf("%s is damaged", credentialsFile(id))
	}
	return credentials, err
}

// DropCredentials removes the credentials of every job that is not running. The caller holds the admission lock.
func (s Store) DropCredentials() error {
	entries, err := host.List(s.Files, wire.RunDir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		id, _, _ := strings.Cut(strings.TrimPrefix(entry.Name(), "."), ".")
		if journal, err := s.Journal(id); err == nil && journal.State == job.Running {
			continue
		}
		if err := s.Files.RemoveAll(path.Join(wire.RunDir, entry.Name())); err != nil {
			return errors.Wrapf(err, "failed to remove the credentials of job %s", id)
		}
	}
	return nil
}
