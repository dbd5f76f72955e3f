//go:build bench

package bench

import (
	"context"
	"time"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/bench/report"
)

const floorTimeout = time.Minute

// The floor is measured with plain commands, so that no slowness of the agent's can hide in it.
const (
	// The API server is killed, since after SIGTERM it waits for its clients' watches, which is no work of its own.
	stopControlPlane = `server=$(pidof kube-apiserver) others=$(pidof etcd kube-controller-manager kube-scheduler)
		systemctl stop kubelet
		kill -KILL $server
		kill -TERM $others
		for pid in $server $others; do while [ -d /proc/$pid ]; do sleep 0.02; done; done`

	awaitArguments = `
		for url; do until curl --fail --silent --insecure --max-time 1 --output /dev/null "$url"; do sleep 0.1; done; done`
	startKubelet   = "systemctl start kubelet" + awaitArguments
	restartKubelet = "systemctl restart kubelet" + awaitArguments

	kubeletHealth           = "http://127.0.0.1:10248/healthz"
	etcdHealth              = "http://127.0.0.1:2381/readyz"
	apiServerHealth         = "https://127.0.0.1:6443/readyz"
	controllerManagerHealth = "https://127.0.0.1:10257/healthz"
	schedulerHealth         = "https://127.0.0.1:10259/livez"
)

// measureFloor restarts one worker and one control-plane node of the upgraded cluster.
func (t *trial) measureFloor(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, floorTimeout)
	defer cancel()
	worker, controlPlane := t.Shape.WorkerNodes()[0], t.Shape.ControlPlaneNodes()[0]
	var floor report.Floor
	for _, part := range []struct {
		took *report.Seconds
		do   command
	}{
		{&floor.Worker, t.shell(worker, restartKubelet, kubeletHealth)},
		{&floor.ControlPlaneStop, t.shell(controlPlane, stopControlPlane)},
		{&floor.ControlPlaneStart, t.shell(controlPlane, startKubelet, etcdHealth, apiServerHealth, controllerManagerHealth, schedulerHealth)},
	} {
		start := time.Now()
		if err := part.do(ctx); err != nil {
			return err
		}
		*part.took = seconds(time.Since(start))
	}
	t.Floor = floor
	return nil
}
