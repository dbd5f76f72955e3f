package steps

import (
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/backup"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/systemd"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

const (
	// startPatience is what kubeadm gives a static pod.
	startPatience = 5 * time.Minute

	renewalConfigFile = wire.StateDir + "/renewal.yaml"
)

// oneRestart does what kubeadm would do to the node's files, restarts each component once, and has kubeadm finish.
// kubeadm then compares every manifest with its own, and would replace one that differs.
func (w *Work) oneRestart() []Step {
	return changing(
		Step{Name: "InstallKubeadm", Run: w.installKubeadm},
		Step{Name: "RenewCertificates", Run: w.needsBackup(w.renewCertificates)},
		Step{Name: "ConfigureKubelet", Run: w.needsBackup(w.configureKubelet)},
		Step{Name: "StopControlPlane", Run: w.needsBackup(w.stopControlPlane)},
		Step{Name: "InstallKubelet", Run: w.install(node.Kubelet, node.Kubectl)},
		Step{Name: "StartEtcd", Run: w.needsBackup(w.startEtcd)},
		Step{Name: "StartAPIServer", Run: w.needsBackup(w.startAPIServer)},
		Step{Name: "StartControllers", Run: w.needsBackup(w.startControllers)},
		Step{Name: "RunKubeadm", Run: w.runKubeadm},
		Step{Name: "RestartKubelet", Run: w.restartKubeletIfReconfigured},
		Step{Name: "Verify", Run: w.verify},
	)
}

// renewCertificates renews what an upgrade does. kubeadm is given the cluster's configuration, since it would fall
// back on its defaults if it failed to read that.
func (w *Work) renewCertificates(ctx context.Context, b *backup.Backup) error {
	// It renews from the old files, and an interrupted attempt may have torn them.
	for _, file := range b.Files {
		if file.Kind == backup.Credential && file.Changed(w.host) {
			if err := w.restore(ctx, file); err != nil {
				return err
			}
		}
	}
	var config []byte
	if err := w.await(ctx, func() (err error) { config, err = w.stagedKubeadm().Configuration(ctx); return err }); err != nil {
		return err
	}
	if err := host.WriteFile(w.host, renewalConfigFile, 0o600, config); err != nil {
		return err
	}
	err := w.kubeadm(ctx, w.stagedPath(node.Kubeadm), []string{"certs", "renew", "all", "--config=" + renewalConfigFile})
	return cmp.Or(err, w.syncFiles(ctx, b), host.Remove(w.host, renewalConfigFile))
}

// configureKubelet comes before the stop, because kubeadm needs the API for it.
func (w *Work) configureKubelet(ctx context.Context, b *backup.Backup) error {
	args := append([]string{"upgrade", "node", "phase", "kubelet-config", "--kubeconfig=" + w.node.Kubeconfig()}, w.patchesArgs()...)
	err := w.retry(ctx, upgradeRetries, func() error {
		if err := w.prepareAttempt(ctx); err != nil {
			return err
		}
		return w.kubeadm(ctx, w.stagedPath(node.Kubeadm), args)
	})
	return cmp.Or(err, w.dropRetiredFlag(), w.syncFiles(ctx, b))
}

// startEtcd starts the new kubelet with etcd alone. Each component starts once the one before it serves, so that
// none backs off.
func (w *Work) startEtcd(ctx context.Context, b *backup.Backup) error {
	switch {
	case onTrial(b):
		return w.tryEtcd(ctx, b)
	case b.Etcd == nil:
		return w.startKubeletWith(ctx, b)
	}
	if err := w.startKubeletWith(ctx, b, node.Etcd); err != nil {
		return err
	}
	return w.awaitStart(ctx, func() error { return w.node.CheckEtcd(ctx, &b.Etcd.Member, b.Etcd.Member.URL) })
}

func (w *Work) startAPIServer(ctx context.Context, b *backup.Backup) error {
	if err := w.writeNewManifest(b, node.APIServer); err != nil {
		return err
	}
	return w.awaitStart(ctx, func() error { return w.node.CheckComponent(ctx, node.APIServer) })
}

// startControllers also starts the kubelet afresh, which restarts no container. One that has started without its API
// server backs off for up to a minute, and until then leaves the old mirror pods in place. kubeadm goes by those
// to decide on the add-ons.
func (w *Work) startControllers(ctx context.Context, b *backup.Backup) error {
	if err := w.startKubeletWith(ctx, b, node.ControllerManager, node.Scheduler); err != nil {
		return err
	}
	if b.Etcd != nil {
		if err := w.etcdData(b).DropCold(); err != nil {
			return err
		}
	}
	return w.awaitStart(ctx, func() error {
		if _, err := w.healthyFor(ctx, w.wanted(b)); err != nil {
			return err
		}
		return w.node.CheckMirrorPods(ctx)
	})
}

// startKubeletWith stops the kubelet first, lest the restart catch it half-way through starting a pod.
func (w *Work) startKubeletWith(ctx context.Context, b *backup.Backup, components ...string) error {
	if err := systemd.Stop(ctx, w.host, node.KubeletUnit); err != nil {
		return err
	}
	for _, component := range components {
		if err := w.writeNewManifest(b, component); err != nil {
			return err
		}
	}
	w.kubeletStartedWith = w.kubeletConfiguration()
	return w.restartKubelet(ctx)
}

func (w *Work) writeNewManifest(b *backup.Backup, component string) error {
	if b.NewManifests[component] == "" {
		return errors.Errorf("the backup holds no new manifest for %s", component)
	}
	w.log.Printf("Starting %s", component)
	return host.WriteFile(w.host, b.Find(component).Path, 0o600, []byte(b.NewManifests[component]))
}

func (w *Work) awaitStart(ctx context.Context, check func() error) error {
	patience := min(startPatience, w.deadline.Sub(w.host.Now()))
	return failure.Classify(job.Unhealthy, w.awaitFor(ctx, patience, w.unlessCrashing(ctx, check)))
}

// restartKubeletIfReconfigured also does so after an interruption, which has lost what the kubelet started with.
func (w *Work) restartKubeletIfReconfigured(ctx context.Context) error {
	if maps.Equal(w.kubeletStartedWith, w.kubeletConfiguration()) {
		w.log.Printf("The kubelet already runs with the configuration that kubeadm has written")
		return nil
	}
	return w.restartKubelet(ctx)
}

// kubeletConfiguration returns a checksum for each file, which is empty if the file cannot be read.
func (w *Work) kubeletConfiguration() map[string]string {
	checksums := map[string]string{}
	for _, file := range append([]string{node.KubeletKubeconfig}, node.KubeletFiles...) {
		checksums[file], _ = host.Checksum(w.host, file)
	}
	return checksums
}
