package steps

import (
	"context"
	"fmt"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// forecast asks each hop's kubeadm what it would make of etcd and CoreDNS. It ends before a hop that lacks one.
func (w *Work) forecast(ctx context.Context) (forecast []job.Forecast, _ error) {
	etcd, _, err := w.etcdImages(ctx)
	if err != nil {
		return nil, err
	}
	var coreDNS string
	if !w.job.Kubeadm.SkipCoreDNS {
		if err := w.retry(ctx, clusterRetries, func() (err error) { coreDNS, err = w.node.CoreDNSImage(ctx); return err }); err != nil {
			return nil, err
		}
	}
	for _, hop := range w.hops() {
		if !hop.canAskKubeadm() {
			break
		}
		images, err := hop.controlPlaneImages(ctx)
		if err != nil {
			return forecast, err
		}
		entry := job.Forecast{Version: hop.job.Version}
		// kubeadm keeps an etcd that is newer than its own.
		if next := imageOf(node.Etcd, images); isRetagged(etcd, next) && !node.HasLaterTag(etcd, next) {
			entry.Changes = append(entry.Changes, job.Change{
				Name: node.Etcd, From: node.ImageTag(etcd), To: node.ImageTag(next), PointOfNoReturn: node.EtcdMinorOf(next).After(node.EtcdMinorOf(etcd)),
			})
			etcd = next
		}
		if next := imageOf(node.CoreDNS, images); isRetagged(coreDNS, next) {
			entry.Changes = append(entry.Changes, job.Change{Name: node.CoreDNS, From: node.ImageTag(coreDNS), To: node.ImageTag(next)})
			coreDNS = next
		}
		forecast = append(forecast, entry)
	}
	return forecast, nil
}

func isRetagged(image, next string) bool {
	return image != "" && next != "" && node.ImageTag(image) != node.ImageTag(next)
}

// pointsOfNoReturn tells of etcd's, while nothing has changed.
func pointsOfNoReturn(forecast []job.Forecast) (warnings []job.Warning) {
	for _, hop := range forecast {
		for _, change := range hop.Changes {
			if change.PointOfNoReturn {
				warnings = append(warnings, job.Warning{Check: job.EtcdPointOfNoReturn, Message: fmt.Sprintf(
					"etcd goes from %s to %s with %s. Once the last member runs %[2]s, no rollback returns to %[1]s: it keeps the new etcd under the old API server",
					node.EtcdMinorOf(node.Etcd+":"+change.From), node.EtcdMinorOf(node.Etcd+":"+change.To), hop.Version)})
			}
		}
	}
	return warnings
}
