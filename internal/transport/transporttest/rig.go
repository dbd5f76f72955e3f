package transporttest

import (
	"context"
	"crypto/rand"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega" //nolint:revive,staticcheck // These are tests, though not in a test file.
	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// patience is generous, since real nodes share their machine.
const patience = 3 * time.Minute

type rig struct {
	*WithT
	Node

	t      *testing.T
	source *Source
}

func newRig(t *testing.T, node Node) *rig {
	t.Helper()
	return &rig{WithT: NewWithT(t), Node: node, t: t, source: NewSource(t, node.SourceHost)}
}

func (r *rig) inspection() job.Job { return Inspection(r.Name) }
func (r *rig) staging() job.Job    { return r.source.Staging(r.Name) }

func (r *rig) run(j job.Job) job.Journal {
	r.t.Helper()
	journal, err := Follow(r.t.Context(), r.Transport, j).Wait()
	r.Expect(err).NotTo(HaveOccurred())
	return journal
}

func (r *rig) hold(ctx context.Context, j job.Job) *Follower {
	r.t.Helper()
	f := Follow(ctx, r.Transport, j)
	r.source.AwaitHeld(r.t, f)
	return f
}

// expectUndisturbed expects that a job from hold ran to its own end in one go.
func (r *rig) expectUndisturbed(j job.Job) {
	r.t.Helper()
	r.Expect(r.run(j)).To(And(HaveField("Failure.Reason", job.VersionNotFound), HaveField("Resumed", 0)))
	r.Expect(r.source.Requests()).To(HaveEach(HaveField("Abandoned", false)))
}

// Inspection returns an Inspect job with an ID of its own.
func Inspection(nodeName string) job.Job {
	return job.Job{
		Format: job.Format, ID: "test-" + strings.ToLower(rand.Text()), Kind: job.Inspect,
		NodeName: nodeName, Role: job.Worker, TimeoutSeconds: 3600,
	}
}

func reasonOf(err error) transport.Reason {
	if failure := (*transport.Error)(nil); errors.As(err, &failure) {
		return failure.Reason
	}
	return ""
}
