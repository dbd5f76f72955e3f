package steps

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/backup"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
)

// undoRenewal restores the certificates that may go back, and restarts what holds others than the disk then has.
func (w *Work) undoRenewal(ctx context.Context, b *backup.Backup) error {
	r := w.lastRenewal()
	if r.JobID != b.JobID || len(r.Chores) == 0 {
		return nil // It has written nothing.
	}
	pki, err := w.node.PKI()
	if err != nil {
		return err
	}
	var first error
	restorable, written, kept := w.filesToRestore(b), writtenBy(r.Chores, pki), map[string]bool{}
	for _, c := range written {
		for _, file := range w.backupOf(b, c) {
			if slices.ContainsFunc(restorable, func(other backup.File) bool { return other.Path == file.Path }) {
				first = cmp.Or(first, w.restore(ctx, file))
			} else if file.Changed(w.host) {
				kept[c.Name] = true
			}
		}
	}
	return cmp.Or(first, w.restartReaders(ctx, b, r, written, func(c node.Certificate, container host.Container) bool {
		if kept[c.Name] {
			return hasChore(r.Chores, c.Name) && (r.Stale == nil || slices.Contains(r.Stale, container.ID))
		}
		return !slices.Contains(r.Before, container.ID)
	}))
}

// outlivesBackup reports whether a file is of a key pair that works, while the one in the backup has expired.
func (w *Work) outlivesBackup(b *backup.Backup, file backup.File) bool {
	if file.Kind != backup.Credential {
		return false
	}
	certificate := certificateOf(file)
	i := slices.IndexFunc(b.Files, func(other backup.File) bool { return other.Path == certificate })
	if i < 0 {
		return false
	}
	old, err := w.node.CertificateIn(b.Files[i].Copy())
	return err == nil && w.host.Now().After(old.NotAfter) && w.node.HoldsKeyPair(certificate)
}

// certificateOf returns the path of the certificate that goes with a key, and otherwise the file's own.
func certificateOf(file backup.File) string {
	if base, isKey := strings.CutSuffix(file.Path, ".key"); isKey {
		return base + ".crt"
	}
	return file.Path
}
