package capi

import (
	"context"
	"slices"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/logging"
)

// handBackManager is the field manager that config/guard/versions.yaml lets through.
const handBackManager = "capi-inplace-hand-back"

// ErrUndone is a write that the API server has accepted without its effect.
var ErrUndone = errors.New("the write has no effect, as if a mutating webhook undid it")

// Done reports whether there is nothing left to write.
func (h *HandBack) Done() bool { return len(h.writes) == 0 }

// ChangesTemplates reports whether a pool's template, or the topology, is among the writes.
func (h *HandBack) ChangesTemplates() bool {
	return slices.ContainsFunc(h.writes, func(w write) bool { return w.declared != nil })
}

// Write makes the writes. The Cluster must be paused: a running owner would put its cached version back.
// They are merge patches, because a server-side apply would conflict with those owners.
func (h *HandBack) Write(ctx context.Context, c client.Client) error {
	for _, template := range h.templates {
		logging.Action(ctx, "Creating", template, "reason", "it has the new machine image")
		if err := createTemplate(ctx, c, template); err != nil {
			return err
		}
	}
	for _, w := range h.writes {
		logging.Action(ctx, "Recording the new version in", w.after)
		err := c.Patch(ctx, w.after, client.MergeFromWithOptions(w.before, client.MergeFromWithOptimisticLock{}), client.FieldOwner(handBackManager))
		if err == nil && w.after.GetResourceVersion() == w.before.GetResourceVersion() {
			err = ErrUndone
		}
		if err != nil {
			return errors.Wrapf(err, "writing the new version to %s", ID(w.after))
		}
	}
	return nil
}

// RecordWorkers gives the version to those Machines of a worker pool that run it, and leaves its template. This needs
// no hold: a worker's version never starts a rollout, and one that a MachineSet with a late cache puts back is
// written again by the hand-back. What is written here, the hold does not have to wait for.
func RecordWorkers(ctx context.Context, c client.Client, pool *Pool, to HandBackTo) error {
	h := &HandBack{result: &Pool{}}
	h.machines(pool, to)
	return h.Write(ctx, c)
}

// Rehearse tries the writes that a webhook may refuse or undo as a dry run, while there is still time to change nothing.
func (h *HandBack) Rehearse(ctx context.Context, c client.Client) error {
	c = client.NewDryRunClient(c)
	for _, template := range h.templates {
		if err := createTemplate(ctx, c, template); err != nil {
			return err
		}
	}
	for i, w := range h.writes {
		if _, isInfrastructure := w.after.(*unstructured.Unstructured); w.declared == nil && !isInfrastructure && i < len(h.writes)-1 {
			continue
		}
		answer := w.after.DeepCopyObject().(client.Object)
		if err := c.Patch(ctx, answer, client.MergeFrom(w.before), client.FieldOwner(handBackManager)); err != nil {
			return err
		}
		if w.declared != nil && w.declared(answer) != w.declared(w.after) {
			return ErrUndone
		}
	}
	return nil
}

// edit returns an edited copy of the object, and notes the write if the edit changed anything.
func edit[T client.Object](h *HandBack, before T, change func(T)) T {
	after := before.DeepCopyObject().(T)
	change(after)
	if !equality.Semantic.DeepEqual(before, after) {
		h.writes = append(h.writes, write{before: before, after: after})
	}
	return after
}
