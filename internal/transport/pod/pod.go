// Package pod reaches a node through a privileged pod on it, and so needs no credentials but the cluster's own.
package pod

import (
	"context"

	"github.com/pkg/errors"
	"k8s.io/client-go/rest"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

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

type podTransport struct{ Config }

// New returns a transport to one node.
func New(config Config) transport.Transport { return podTransport{config} }

func (podTransport) Run(context.Context, job.Job, func(job.Journal)) (job.Journal, error) {
	return job.Journal{}, &transport.Error{Reason: transport.DeliveryFailed, Err: errors.New("delivery by pod is not implemented")}
}

// CleanUp removes all that the transport made in a cluster, without waiting for it to go.
func CleanUp(context.Context, *rest.Config) error { return nil }
