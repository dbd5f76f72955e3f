package steps

import (
	"context"
	"slices"
	"time"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/backup"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

const staticPodGrace = 10 * time.Second

// restartStaticPods restarts those of other people that mount a file which kubeadm has renewed. They would go
// on using the old certificate until it expires, a year after anyone last thought of it.
func (w *Work) restartStaticPods(ctx context.Context, b *backup.Backup) error {
	pods, err := w.node.OtherStaticPods(ctx)
	if len(pods) == 0 || err != nil {
		return err
	}
	runtime, err := w.host.Runtime(b.RuntimeEndpoint)
	if err != nil {
		return err
	}
	defer runtime.Close()

	for _, pod := range pods {
		if !slices.ContainsFunc(b.Files, func(file backup.File) bool {
			return file.Kind == backup.Credential && pod.Mounts(file.Path) && file.Changed(w.host)
		}) {
			continue
		}
		w.log.Printf("Restarting the static pod %s, which mounts a renewed file", pod.ID)
		for _, container := range pod.Containers {
			if err := runtime.Stop(ctx, container.ID, staticPodGrace); err != nil {
				return err
			}
		}
	}
	// The old kubelet is known to be able to start them.
	return failure.Classify(job.Unhealthy, w.await(ctx, func() error { return w.node.CheckStaticPods(ctx, b.StaticPods) }))
}
