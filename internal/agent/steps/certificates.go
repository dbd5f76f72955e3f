package steps

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/backup"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

func (w *Work) certificateMaintainer() maintainer {
	wanted := w.job.Maintenance.Certificates != nil
	return maintainer{
		name: "certificates", wanted: wanted, revives: wanted && w.lapsed(),
		due: func(ctx context.Context) ([]job.Chore, error) {
			s, err := w.surveyCertificates(ctx)
			return s.chores, err
		},
		prepare: w.checkEtcdCanRestart,
		files:   w.certificateFiles,
		steps: func(chores []job.Chore) []Step {
			return []Step{
				{Name: "ListCertificates", Run: w.needsBackup(func(ctx context.Context, b *backup.Backup) error { return w.beginRenewal(ctx, b, chores) })},
				{Name: "IssueCertificates", Run: w.withRenewal(w.issueCertificates)},
				{Name: "LoadCertificates", Run: w.withRenewal(w.loadCertificates)},
				{Name: "VerifyCertificates", Run: w.withRenewal(w.verifyCertificates)},
			}
		},
		undo:     w.undoRenewal,
		warnings: w.certificateWarnings,
	}
}

// renewedBy returns the certificates that chores renew.
func renewedBy(chores []job.Chore, pki node.PKI) node.PKI {
	return slices.DeleteFunc(slices.Clone(pki), func(c node.Certificate) bool { return !hasChore(chores, c.Name) })
}

// writtenBy also has the one whose names they change.
func writtenBy(chores []job.Chore, pki node.PKI) node.PKI {
	if hasChore(chores, job.SANChore) {
		chores = append(slices.Clone(chores), job.Chore{Name: node.APIServerCertificate})
	}
	return renewedBy(chores, pki)
}

func hasChore(chores []job.Chore, name string) bool {
	return slices.ContainsFunc(chores, func(chore job.Chore) bool { return chore.Name == name })
}

// certificateFiles leaves out the kubelet's, which is only ever replaced once it has expired, and atomically.
func (w *Work) certificateFiles(_ context.Context, chores []job.Chore) (files []backup.File, _ error) {
	pki, err := w.node.PKI()
	for _, c := range writtenBy(chores, pki) {
		for _, file := range c.Files() {
			files = append(files, backup.File{Kind: backup.Credential, Path: file})
		}
	}
	return files, err
}

// checkEtcdCanRestart leaves a node with expired certificates to a later look, since it may be unable to ask.
func (w *Work) checkEtcdCanRestart(ctx context.Context, chores []job.Chore) error {
	pki, err := w.node.PKI()
	if err != nil || w.lapsed() || !slices.ContainsFunc(renewedBy(chores, pki), func(c node.Certificate) bool { return c.Reader == node.Etcd }) {
		return err
	}
	return w.retry(ctx, clusterRetries, func() error { return w.checkEtcdCanSpareNode(ctx) })
}

func (w *Work) certificateWarnings(ctx context.Context) []job.Warning {
	s, _ := w.surveyCertificates(ctx) // The job has failed on that before.
	if r := w.lastRenewal(); r.JobID == w.job.ID && len(r.Awaits) > 0 {
		s.warnings = append(s.warnings, job.Warning{Check: job.EtcdAwaitsPeers, Message: fmt.Sprintf(
			"the node has new certificates, but its control plane cannot serve until etcd has a quorum: renew or repair the members at %s",
			strings.Join(r.Awaits, ", "))})
	}
	return s.warnings
}
