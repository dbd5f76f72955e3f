package steps

import (
	"context"
	"slices"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// nodeFacts settles for the disk's word where expired certificates may be why something does not run. It is then
// that the manager most needs to hear of them.
func (w *Work) nodeFacts(ctx context.Context) (*job.Facts, error) {
	facts, err := w.node.Facts(ctx)
	if err == nil || (!w.lapsed() && !w.awaitsPeers()) {
		return facts, err
	}
	w.log.Printf("Reporting the versions on the disk, since certificates have expired and %v", err)
	return w.node.InstalledFacts(ctx)
}

// lapsed reports whether a certificate has expired without which the node's control plane does not work.
func (w *Work) lapsed() bool {
	if w.job.Role != job.ControlPlane {
		return false
	}
	pki, _ := w.node.PKI() // Without the manifests, the trouble is another.
	return w.expiry(node.KubeletKubeconfig) != "" || slices.ContainsFunc(pki, func(c node.Certificate) bool {
		return (c.Reader != "" || c.Authority == "") && w.hasExpired(c)
	})
}

func (w *Work) hasExpired(c node.Certificate) bool {
	return c.Leaf != nil && w.host.Now().After(c.Leaf.NotAfter)
}

// awaitsPeers reports whether the node was recovered lately, while etcd had no quorum.
func (w *Work) awaitsPeers() bool {
	r := w.lastRenewal()
	return len(r.Awaits) > 0 && w.host.Now().Sub(r.StartedAt) < day
}
