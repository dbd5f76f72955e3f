// Package pod reaches a node through a privileged pod on it, and so needs no credentials but the cluster's own.
//
// The pod is to this transport what a connection is to SSH. It puts the agent on the node, submits the job and
// prints the journal, while the job itself runs under the node's systemd. So a pod may be lost or replaced at
// any time, and the next one reports the same job.
package pod

import (
	"context"
	"time"

	"github.com/pkg/errors"
	"k8s.io/client-go/rest"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// maxPods bounds the pods of one Run, in case something in the cluster keeps ending them.
const maxPods = 5

// Config says which node to reach, and with what.
type Config struct {
	// Cluster is the workload cluster.
	Cluster  *rest.Config
	NodeName string

	// Image holds the agent as /inplace-agent.
	Image string
	// PullSecrets are the contents of .dockerconfigjson files.
	PullSecrets [][]byte
}

// New returns a Transport that starts a pod for each call of Run, and removes it again.
func New(config Config) transport.Transport {
	return &node{Config: config, timeouts: defaultTimeouts}
}

type node struct {
	Config
	timeouts timeouts
}

type timeouts struct {
	// outage is how long the API server or the kubelet may be away. Upgrading them takes them away.
	outage time.Duration
	// refusal is how long the API server must keep refusing to be believed. One that is starting refuses everybody.
	refusal time.Duration
	// stuck is how long the kubelet may fail to create the container, as one does that has just started.
	stuck time.Duration
	// silence is how long a log may go without a heartbeat before it is opened anew.
	silence time.Duration
	// removal bounds the removal of a pod, which must not hold a result back for long.
	removal time.Duration
	// retry is the pause before a request is repeated.
	retry time.Duration
}

var defaultTimeouts = timeouts{
	outage: 10 * time.Minute, refusal: 10 * time.Second, stuck: time.Minute,
	silence: 3 * wire.HeartbeatInterval, removal: time.Minute, retry: 250 * time.Millisecond,
}

func (n *node) Run(ctx context.Context, j job.Job, progress func(job.Journal)) (job.Journal, error) {
	journal, err := n.run(ctx, j, progress)
	return journal, transport.Explain(ctx, err, "the agent's pod on Node "+n.NodeName)
}

func (n *node) run(ctx context.Context, j job.Job, progress func(job.Journal)) (job.Journal, error) {
	api, err := connect(n.Cluster)
	if err != nil {
		return job.Journal{}, err
	}
	reports := newReports(j.ID, progress)
	d := &delivery{node: n, api: api, job: j, name: newName()}
	for pods := 1; ; pods++ {
		journal, err := d.run(ctx, reports)

		var lost lostError
		if !errors.As(err, &lost) {
			return journal, err
		}
		if pods == maxPods {
			return job.Journal{}, failed(transport.PodRefused, errors.Wrapf(err, "%d pods in a row were ended early, and the last", pods))
		}
		d = d.replacement(lost)
	}
}

func failed(reason transport.Reason, err error) error {
	return &transport.Error{Reason: reason, Err: err}
}
