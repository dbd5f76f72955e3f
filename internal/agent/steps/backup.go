package steps

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/pem"
	"io/fs"
	"path"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/backup"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// takeBackup keeps the one that it finds if the node is between two versions.
func (w *Work) takeBackup(ctx context.Context) (err error) {
	b := w.unfinishedBackup()
	if b == nil && w.keepsVersion() && len(w.chores) == 0 {
		return nil // The last one is of more use.
	}
	if b == nil {
		b, err = w.createBackup(ctx)
	} else {
		w.log.Printf("Keeping the backup of job %s, which left the node half-way", b.JobID)
		b.JobID, b.Target = w.job.ID, w.job.Version
		if onTrial(b) {
			b.Etcd.NoReturn = w.checkNewEtcd(ctx, b.Etcd) == nil // Somebody may have started it by hand.
		}
		if err = w.extendBackup(ctx, b); err == nil {
			err = b.Save(w.store)
		}
	}
	if err != nil || b.Etcd == nil {
		return err
	}
	// etcd has just served a snapshot, so a cold copy that an earlier job has left is out of date.
	if err := w.etcdData(b).DropCold(); err != nil {
		return err
	}
	if w.requireRoomForEtcd(ctx, b) == nil {
		return nil
	}
	// kubeadm's old backups go before it runs in any case, and staging has counted on their room.
	return cmp.Or(w.pruneKubeadmBackups(false), w.requireRoomForEtcd(ctx, b))
}

// unfinishedBackup returns the backup of an upgrade to this minor that was neither finished nor undone. A damaged
// one is no use to anyone, and that of other maintenance would have this job's rollback undo what it never touched.
func (w *Work) unfinishedBackup() *backup.Backup {
	if b, _ := backup.OpenFor(w.host, w.job); b != nil && b.Unfinished && (!b.Maintenance || w.wantsAll(b.Chores)) {
		if target, err := version.Parse(b.Target); err == nil && target.SameMinor(w.target) {
			return b
		}
	}
	return nil
}

func (w *Work) createBackup(ctx context.Context) (*backup.Backup, error) {
	b := &backup.Backup{JobID: w.job.ID, Target: w.job.Version, NodeName: w.job.NodeName, Role: w.job.Role, Maintenance: w.keepsVersion()}
	parts := []func(context.Context, *backup.Backup) error{w.describeNode, w.describeFiles, w.describeRuntime, w.describeCluster, w.describeEtcd, w.describeChores}
	if b.Maintenance {
		parts = []func(context.Context, *backup.Backup) error{w.describeNode, w.describeRuntime, w.describeChores}
	}
	for _, describe := range parts {
		if err := w.retry(ctx, clusterRetries, func() error { return describe(ctx, b) }); err != nil {
			return nil, err
		}
	}
	var bytes int64
	for _, file := range b.Files {
		if info, err := w.host.Stat(file.Path); err == nil {
			bytes += info.Size()
		}
	}
	if err := w.requireSpace(wire.StateDir, bytes, "the backup"); err != nil {
		return nil, err
	}
	w.log.Printf("Backing up %d MiB to %s", bytes>>20, b.Dir())
	return b, b.Create(w.store)
}

// describeNode notes what tells later whether the backup still fits the node.
func (w *Work) describeNode(ctx context.Context, b *backup.Backup) error {
	kubelet, err := w.installedKubelet(ctx)
	if err != nil {
		return err
	}
	credentials, authority, err := w.node.Credentials()
	if err != nil {
		return err
	}
	b.Kubelet, b.Authority = kubelet.String(), backup.File{Kind: backup.Credential, Path: authority}
	if b.Authority.Checksum, err = host.Checksum(w.host, authority); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, file := range credentials {
		if certificate := w.certificateIn(file); certificate != nil && (b.CredentialsExpire.IsZero() || certificate.NotAfter.Before(b.CredentialsExpire)) {
			b.CredentialsExpire = certificate.NotAfter
		}
	}
	return nil
}

// describeFiles lists the files in the order in which they go back. Manifests are last, since a kubelet that a
// reboot has started acts on them at once.
func (w *Work) describeFiles(ctx context.Context, b *backup.Backup) error {
	installed, err := w.node.Binaries(ctx)
	if err != nil {
		return err
	}
	credentials, _, err := w.node.Credentials()
	if err != nil {
		return err
	}
	b.Files = nil
	for _, binary := range binaries {
		if file, ok := installed[binary]; ok {
			b.Files = append(b.Files, backup.File{Kind: backup.Binary, Name: string(binary), Path: file})
		}
	}
	for _, file := range node.KubeletFiles {
		b.Files = append(b.Files, backup.File{Kind: backup.KubeletConfig, Path: file})
	}
	for _, file := range credentials {
		b.Files = append(b.Files, backup.File{Kind: backup.Credential, Path: file})
	}
	if w.job.Role == job.ControlPlane {
		for _, component := range node.Components {
			b.Files = append(b.Files, backup.File{Kind: backup.Manifest, Name: component, Path: node.ManifestPath(component)})
		}
	}
	return nil
}

// certificateIn returns nil for a file that holds none.
func (w *Work) certificateIn(file string) *x509.Certificate {
	if path.Ext(file) != ".crt" {
		return nil
	}
	content, _ := host.ReadFile(w.host, file)
	block, _ := pem.Decode(content)
	if block == nil {
		return nil
	}
	certificate, _ := x509.ParseCertificate(block.Bytes)
	return certificate
}

func (w *Work) describeRuntime(ctx context.Context, b *backup.Backup) error {
	runtime, endpoint, err := w.node.Runtime(ctx)
	if err != nil {
		return err
	}
	defer runtime.Close()
	pods, err := w.node.OtherStaticPods(ctx, runtime)
	b.RuntimeEndpoint, b.StaticPods = endpoint, nil
	for _, pod := range pods {
		if len(pod.Containers) > 0 {
			b.StaticPods = append(b.StaticPods, pod.ID)
		}
	}
	return cmp.Or(err, w.describeContainers(ctx, b))
}

// backup returns the one that goes with this job. An upgrade that a release without backups has begun has none.
func (w *Work) backup() (*backup.Backup, error) {
	b, err := backup.OpenFor(w.host, w.job)
	// A node has many Maintain jobs at one version.
	if b != nil && (b.Target != w.job.Version || (w.job.Kind == job.Maintain && b.JobID != w.job.ID)) {
		return nil, nil
	}
	return b, err
}

// withBackup turns a function of the backup into a step, which does nothing if there is none.
func (w *Work) withBackup(step func(context.Context, *backup.Backup) error) func(context.Context) error {
	return func(ctx context.Context) error {
		b, err := w.backup()
		if b == nil {
			return err
		}
		return step(ctx, b)
	}
}

// needsBackup is like withBackup, for a step that fails without one.
func (w *Work) needsBackup(step func(context.Context, *backup.Backup) error) func(context.Context) error {
	return func(ctx context.Context) error {
		b, err := w.backup()
		if b == nil {
			return cmp.Or(err, errors.Errorf("the node has no backup from before its upgrade to %s", w.target))
		}
		return step(ctx, b)
	}
}

func (w *Work) markUnfinished(_ context.Context, b *backup.Backup) error {
	b.Unfinished, b.RolledBack = true, false
	if b.Maintenance {
		return b.Save(w.store)
	}
	return cmp.Or(backup.DropMaintenance(w.host), b.Save(w.store))
}

// mendFiles puts back what an interrupted kubeadm has left missing or empty. It moves a manifest away before it
// moves the new one in, and syncs nothing.
func (w *Work) mendFiles(_ context.Context, b *backup.Backup) error {
	for _, file := range b.Files {
		info, err := w.host.Stat(file.Path)
		if lost := errors.Is(err, fs.ErrNotExist) || (err == nil && info.Size() == 0); !lost || !file.Changed(w.host) {
			continue
		}
		w.log.Printf("Replacing %s, which is missing or empty", file.Path)
		if file.Name == node.Etcd && b.Etcd != nil && b.Etcd.NewManifest != "" {
			err = w.writeNewEtcdManifest(b)
		} else {
			err = file.Restore(w.host)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// mendKeyPairs restores those that an interruption has left torn, or half renewed or restored. With one of them
// the API server does not start, and etcd cannot be asked.
func (w *Work) mendKeyPairs(ctx context.Context, b *backup.Backup) (first error) {
	for _, file := range b.Files {
		if file.Kind == backup.Credential && !w.node.HoldsKeyPair(certificateOf(file)) && !w.stays(b, file) {
			first = cmp.Or(first, w.restore(ctx, file))
		}
	}
	return first
}

// syncFiles makes durable what kubeadm has written, or an agent that died before it could sync.
func (w *Work) syncFiles(_ context.Context, b *backup.Backup) error {
	for _, file := range b.Files {
		for _, name := range []string{file.Path, path.Dir(file.Path)} {
			if err := w.host.Sync(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}
