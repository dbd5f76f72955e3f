package steps

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/backup"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/render"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// issueCertificates writes all the files, and needs neither an API server nor a kubelet.
func (w *Work) issueCertificates(ctx context.Context, b *backup.Backup, r renewal) error {
	pki, err := w.node.PKI()
	if err != nil {
		return err
	}
	for _, c := range renewedBy(r.Chores, pki) {
		if err := w.renew(ctx, b, c, r.Validity); err != nil {
			return err
		}
	}
	if err := w.syncFiles(ctx, b); err != nil {
		return err
	}
	if hasChore(r.Chores, job.SANChore) {
		if err := w.changeSANs(pki.Find(node.APIServerCertificate).File, r.Chores); err != nil {
			return err
		}
	}
	if !hasChore(r.Chores, kubeletChore) {
		return nil
	}
	file, content, err := w.node.ReissueKubelet(w.host.Now().Add(defaultValidity))
	if err != nil {
		return errors.Wrap(err, "failed to reissue the kubelet's client certificate")
	}
	w.log.Printf("Reissuing the kubelet's certificate in %s", file)
	return w.swapFile(file, content)
}

// renew has kubeadm make a new key and certificate. It writes over the old ones, from which it takes the names,
// so those that an interruption has torn come back first.
func (w *Work) renew(ctx context.Context, b *backup.Backup, c node.Certificate, validity time.Duration) error {
	if !w.node.HoldsKeyPair(c.File) {
		for _, file := range w.backupOf(b, c) {
			if err := w.restore(ctx, file); err != nil {
				return err
			}
		}
	}
	var err error
	if c.Leaf, err = w.node.CertificateIn(c.File); err != nil {
		return err
	}
	installed, err := w.node.Binaries(ctx)
	if err != nil {
		return err
	}
	config, err := render.Kubeadm{Node: w.node, Program: installed[node.Kubeadm]}.RenewalConfiguration(ctx, c, validity)
	if err != nil {
		return err
	}
	file, err := w.writeScratch("renewal.yaml", config)
	if err != nil {
		return err
	}
	if err := w.kubeadm(ctx, installed[node.Kubeadm], []string{"certs", "renew", c.Name, "--config=" + file}); err != nil {
		return err
	}
	// It exits with 0 for one that it passes over.
	if renewed, err := w.node.CertificateIn(c.File); err != nil || renewed.Equal(c.Leaf) || !w.node.HoldsKeyPair(c.File) {
		return failure.Errorf(job.KubeadmFailed, "kubeadm has not renewed %s", c.File)
	}
	return nil
}

// backupOf returns the files of a certificate that the backup has.
func (w *Work) backupOf(b *backup.Backup, c node.Certificate) (files []backup.File) {
	for _, name := range c.Files() {
		if resolved, err := w.host.Resolve(name); err == nil {
			name = resolved
		}
		if i := slices.IndexFunc(b.Files, func(file backup.File) bool { return file.Path == name }); i >= 0 {
			files = append(files, b.Files[i])
		}
	}
	return files
}

func (w *Work) changeSANs(file string, chores []job.Chore) error {
	var add, remove []string
	for _, chore := range chores {
		switch {
		case chore.Name != job.SANChore:
		case chore.To != "":
			add = append(add, chore.To)
		default:
			remove = append(remove, chore.From)
		}
	}
	old, err := w.node.CertificateIn(file)
	if err != nil {
		return err
	}
	content, err := w.node.WithSANs(old, add, remove)
	if err != nil {
		return errors.Wrapf(err, "failed to change the SANs of %s", file)
	}
	w.log.Printf("Giving %s the SANs %v, and taking away %v", file, add, remove)
	return w.swapFile(file, content)
}

// swapFile replaces a file atomically and durably, and keeps its attributes and any link to it.
func (w *Work) swapFile(name string, content []byte) error {
	file, err := w.host.Resolve(name)
	if err != nil {
		return err
	}
	pending := host.Beside(file)
	if _, err = host.WriteStream(w.host, pending, 0o600, bytes.NewReader(content)); err == nil {
		err = w.host.CopyAttributes(file, pending)
	}
	if err != nil {
		_ = w.host.RemoveAll(pending) // The next attempt removes it too.
		return err
	}
	return host.Commit(w.host, pending, file)
}
