// Package ssh gets jobs to a node over SSH, as root or as a user with passwordless sudo.
package ssh

import (
	"context"

	"github.com/pkg/errors"
	gossh "golang.org/x/crypto/ssh"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// Config says how to reach one node.
type Config struct {
	// Address is host:port.
	Address string
	User    string
	Signer  gossh.Signer

	// HostKeys are the keys by which the host may identify itself.
	HostKeys []gossh.PublicKey
	// Pin is given the host's key when HostKeys is empty, before anything is delivered or run.
	// An error from it ends the attempt.
	Pin func(context.Context, gossh.PublicKey) error

	Agents transport.Agents
}

// New returns a Transport that opens a connection for each call of Run.
func New(config Config) transport.Transport {
	return &node{config}
}

type node struct {
	Config
}

func (n *node) Run(context.Context, job.Job, func(job.Journal)) (job.Journal, error) {
	return job.Journal{}, &transport.Error{Reason: transport.DeliveryFailed, Err: errors.New("jobs cannot be delivered over SSH yet")}
}
