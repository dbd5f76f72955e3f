// Package transport says what it takes to get a job to a node: deliver it, start it and follow it.
package transport

import (
	"context"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// Transport reaches one node.
type Transport interface {
	// Run delivers the agent and the job, starts the job unless the node already knows its ID, and follows
	// it to its end, calling progress whenever the journal changes. It returns the final journal, also of a
	// job that failed.
	//
	// An error says nothing about the job, which may be running: call Run again with the same job.
	Run(ctx context.Context, j job.Job, progress func(job.Journal)) (job.Journal, error)
}

// Reason classifies an Error. The values appear as the reasons of conditions.
type Reason string

const (
	// Unreachable means that there is no connection, or that it was lost.
	Unreachable Reason = "HostUnreachable"
	// LoginRefused means that the host did not accept the user or key, or did not grant root.
	LoginRefused Reason = "LoginRefused"
	// HostKeyMismatch means that the host is not the one that we expected.
	HostKeyMismatch Reason = "HostKeyMismatch"
	// DeliveryFailed means that the agent could not be put on the host or started there.
	DeliveryFailed Reason = "DeliveryFailed"
	// ImageUnavailable means that the node cannot pull the image that holds the agent.
	ImageUnavailable Reason = "AgentImageUnavailable"
	// PodRefused means that the workload cluster does not admit or start the pod that delivers the agent.
	PodRefused Reason = "AgentPodRefused"
)

// Error is why a Transport could not follow a job to its end.
type Error struct {
	Reason Reason
	Err    error
}

func (e *Error) Error() string { return e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }

// ReasonOf returns DeliveryFailed for an error that is no Error.
func ReasonOf(err error) Reason {
	if classified := (*Error)(nil); errors.As(err, &classified) {
		return classified.Reason
	}
	return DeliveryFailed
}

// Explain turns the error of a Run into an Error that names the way to the node. Once the context has ended,
// that is the cause, whatever it has made fail.
func Explain(ctx context.Context, err error, way string) error {
	if err == nil {
		return nil
	}
	reason := ReasonOf(err)
	if ctx.Err() != nil {
		reason, err = Unreachable, ctx.Err()
	}
	return &Error{Reason: reason, Err: errors.Wrap(err, way)}
}
