package steps

import (
	"context"
	"slices"
	"time"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/backup"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

const staticPodGrace = 10 * time.Second

// restartStaticPods restarts those of other people that mount a file which kubeadm has renewed. They would go
// on using the old certificate until it expires, a year after anyone last thought of it.
func (w *Work) restartStaticPods(ctx context.Context, b *backup.Backup) error {
	runtime, err := w.host.Runtime(b.RuntimeEndpoint)
	if err != nil {
		return err
	}
	defer runtime.Close()
	pods, err := w.node.OtherStaticPods(ctx, runtime)
	if err != nil {
		return err
	}
	for _, pod := range pods {
		if w.mountsRenewedFile(pod, b) {
			w.log.Printf("Restarting the static pod %s, which mounts a renewed file", pod.ID)
			if err := stopAll(ctx, runtime, pod.Containers, staticPodGrace); err != nil {
				return err
			}
		}
	}
	// The old kubelet is known to be able to start them.
	return failure.Classify(job.Unhealthy, w.await(ctx, func() error { return w.node.CheckStaticPods(ctx, b.StaticPods) }))
}

func (w *Work) mountsRenewedFile(pod node.StaticPod, b *backup.Backup) bool {
	return slices.ContainsFunc(b.Files, func(file backup.File) bool {
		return file.Kind == backup.Credential && pod.Mounts(file.Path) && file.Changed(w.host)
	})
}
