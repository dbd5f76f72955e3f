package steps

import (
	"slices"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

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
