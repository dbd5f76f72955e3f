package steps

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/backup"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// clusterPatience is how long a rollback waits for others, without whom it has to work too.
const clusterPatience = time.Minute

// describeCluster notes what this node's kubeadm may write. Only "upgrade apply" writes what a node must undo:
// the last node's add-ons go with the others' version.
func (w *Work) describeCluster(ctx context.Context, b *backup.Backup) (err error) {
	if b.NodeSettings, err = w.node.Read(ctx, w.node.OwnSettings()); err != nil || !w.job.Kubeadm.Apply {
		return err
	}
	b.ClusterSettings = map[string]node.Settings{}
	for name, settings := range node.ClusterSettings {
		if !slices.Contains(w.skippedAddons(), name) {
			if b.ClusterSettings[name], err = w.node.Read(ctx, settings); err != nil {
				return err
			}
		}
	}
	return nil
}

// restoreCluster undoes what kubeadm has done to the cluster, unless other nodes may have come to depend on it.
func (w *Work) restoreCluster(ctx context.Context, b *backup.Backup) error {
	if err := w.restoreSettings(ctx, "the Node", b.NodeSettings); err != nil {
		return err
	}
	for _, file := range b.Files {
		if standsInForNode(file) {
			if err := file.Restore(w.host); err != nil {
				return err
			}
		}
	}
	if len(b.ClusterSettings) == 0 {
		return nil
	}

	var others []version.Version
	if err := w.awaitFor(ctx, clusterPatience, func() (err error) { others, err = w.node.OtherAPIServers(ctx); return err }); err != nil {
		return err
	}
	if b.Upgraded || slices.ContainsFunc(others, func(v version.Version) bool { return v.Satisfies(w.target) }) {
		return errors.New("other nodes may depend on them by now")
	}
	for _, name := range slices.Sorted(maps.Keys(b.ClusterSettings)) {
		if err := w.restoreSettings(ctx, name, b.ClusterSettings[name]); err != nil {
			return err
		}
	}
	return nil
}

// standsInForNode reports whether a file is one that kubeadm has added in the place of the Node's settings.
func standsInForNode(file backup.File) bool {
	return file.Kind == backup.KubeletConfig && file.Checksum == ""
}

func (w *Work) restoreSettings(ctx context.Context, of string, settings node.Settings) error {
	return w.awaitFor(ctx, clusterPatience, func() error {
		restored, err := w.node.Restore(ctx, settings)
		if restored {
			w.log.Printf("Restored the settings of %s", of)
		}
		return err
	})
}
