package steps

import (
	"context"
	"fmt"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// longestShutdownDelay leaves half of the 40 seconds after which older control planes give up on a silent Node.
const longestShutdownDelay = 20 * time.Second

// chooseMethod is the last step before the first change. For OneRestart it stores the new manifests, which kubeadm
// cannot write once the API server is stopped.
func (w *Work) chooseMethod(ctx context.Context) error {
	b, err := w.backup()
	if err != nil {
		return err
	}
	if w.fallback, err = w.foretellMethod(ctx); err != nil {
		return err
	}
	if b == nil || w.job.Method != job.OneRestart || len(w.fallback) > 0 {
		w.method = job.Stock
		return nil
	}

	if err := w.retry(ctx, clusterRetries, func() (err error) { b.NewManifests, err = w.newManifests(ctx); return err }); err != nil {
		return err
	}
	if err := b.Save(w.store); err != nil {
		return err
	}
	w.method = job.OneRestart
	return nil
}

// foretellMethod returns a warning if OneRestart is wanted and cannot be shown safe.
func (w *Work) foretellMethod(ctx context.Context) ([]job.Warning, error) {
	if w.job.Role != job.ControlPlane || w.job.Method != job.OneRestart {
		return nil, nil
	}
	for _, object := range []func(context.Context) (string, error){
		w.isHalfUpgraded, w.cannotBeProbed, w.leavesSlowly, w.kubeletWouldOvertake, w.kubeadmLeavesEtcd, w.stagedKubeadm().Caveat,
	} {
		var objection string
		if err := w.retry(ctx, clusterRetries, func() (err error) { objection, err = object(ctx); return err }); err != nil {
			return nil, err
		}
		if objection != "" {
			message := "is upgraded by the slower method Stock, because " + objection
			w.log.Printf("The node %s", message)
			return []job.Warning{{Check: job.StockMethod, Message: message}}, nil
		}
	}
	return nil, nil
}

// Each objection to OneRestart is half a sentence, or "" if it does not apply.

func (w *Work) isHalfUpgraded(context.Context) (string, error) {
	if w.unfinishedBackup() == nil {
		return "", nil
	}
	return "an earlier upgrade has left it between two versions", nil
}

func (w *Work) cannotBeProbed(context.Context) (string, error) {
	if probed, err := w.node.HasHTTPProbes(node.APIServer); probed || err != nil {
		return "", err
	}
	return "its API server has no HTTP probes, by which to tell when it serves again", nil
}

func (w *Work) leavesSlowly(context.Context) (string, error) {
	delay := w.node.ShutdownDelay()
	if delay <= longestShutdownDelay {
		return "", nil
	}
	return fmt.Sprintf("its API server has a shutdown delay of %s, and after more than %s without its kubelet the Node may count as lost", delay, longestShutdownDelay), nil
}

func (w *Work) kubeletWouldOvertake(ctx context.Context) (string, error) {
	server, local, err := w.node.KubeletServer()
	if local || err != nil {
		return "", err
	}
	others, err := w.node.OtherAPIServers(ctx)
	for _, other := range others {
		if other.IsZero() || other.Minor() < w.target.Minor() {
			return fmt.Sprintf("its kubelet uses %s, where it may meet an older API server while its own is down", server), nil
		}
	}
	return "", err
}

// kubeadmLeavesEtcd finds the cases in which kubeadm touches neither the node's member nor its certificates.
func (w *Work) kubeadmLeavesEtcd(ctx context.Context) (string, error) {
	installed, wanted, err := w.etcdImages(ctx)
	switch {
	case err != nil || installed == "":
		return "", err
	case wanted == "":
		return "it runs an etcd that the cluster's configuration calls external", nil
	case node.HasLaterTag(installed, wanted):
		return fmt.Sprintf("it runs %s, which kubeadm keeps in the place of %s", installed, wanted), nil
	default:
		return "", nil
	}
}

// newManifests returns what the staged kubeadm would write, by component.
func (w *Work) newManifests(ctx context.Context) (map[string]string, error) {
	if w.manifests != nil {
		return w.manifests, nil
	}
	rendered, err := w.stagedKubeadm().Manifests(ctx, w.job.Version)
	if err != nil {
		return nil, failure.Classify(job.KubeadmFailed, errors.Wrap(err, "failed to get the new manifests"))
	}
	w.manifests = map[string]string{}
	for component, manifest := range rendered {
		w.manifests[component] = string(manifest)
	}
	return w.manifests, nil
}
