package hookrun

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/metadata"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
)

const defaultTimeout = 5 * time.Minute

// advance looks for what has been started already, and only then at what the policy now says.
func (r *Reconciler) advance(ctx context.Context, s *scope) (outcome.Outcome, error) {
	if why, err := r.leftAlone(ctx, s); why != "" || err != nil {
		return s.waiting(why, outcome.Later), err
	}
	if key := executionOf(s.run); key.Namespace != "" {
		if result, found, err := r.followJob(ctx, s, key); found || err != nil {
			return result, err
		}
	} else if result, found := r.followScript(s, key.Name); found {
		return result, nil
	}

	pinned, err := find[inplacev1.PinnedPolicy](ctx, r.Client, s.run.Namespace, s.run.Spec.UpgradeName)
	if pinned == nil {
		return s.waiting(fmt.Sprintf("PinnedPolicy/%s has been made again", s.run.Spec.UpgradeName), outcome.Soon), err
	}
	i := slices.IndexFunc(pinned.Spec.Hooks, func(hook inplacev1.Hook) bool { return hook.Name == s.run.Spec.Hook && hook.Point == s.run.Spec.Point })
	if i < 0 {
		return s.fail("HookNotFound", "is no longer in the policy"), nil
	}
	hook := pinned.Spec.Hooks[i]

	if needsNode := hook.Job == nil || hook.Job.OnNode; needsNode && s.machine == nil {
		return s.machineGone(), nil
	} else if needsNode && !s.machine.Status.NodeRef.IsDefined() {
		return s.waiting(capi.ID(s.machine)+" has a Node", outcome.Soon), nil
	}
	if err := r.noteExecution(ctx, s.run, hook); err != nil {
		return outcome.Outcome{}, err
	}
	if hook.Job != nil {
		return r.startJob(ctx, s, hook)
	}
	return r.startScript(ctx, s, hook, pinned.Spec.Policy)
}

// leftAlone says until when nothing is concluded or contacted, or returns "". Any pause may be the start of
// clusterctl move, so only a hook that has begun goes on during one, and only while the objects are complete.
func (r *Reconciler) leftAlone(ctx context.Context, s *scope) (until string, _ error) {
	switch {
	case s.cluster == nil || !s.cluster.DeletionTimestamp.IsZero():
		return "it is deleted with its Cluster", nil
	case s.machine != nil && capi.LacksStatus(s.machine):
		return capi.ID(s.machine) + " has its status", nil
	case !capi.PausedByOthers(s.cluster):
		return "", nil
	}
	unpaused := capi.ID(s.cluster) + " is unpaused"
	if executionOf(s.run).Name == "" || (s.machine == nil && s.machineName() != "") || (s.machine != nil && capi.DeletedForMove(s.machine)) {
		return unpaused, nil
	}
	if inTransit, err := capi.InTransit(ctx, r.Client, s.cluster); inTransit || err != nil {
		return unpaused, err
	}
	return "", nil
}

// executionOf returns the namespace and name of the hook's Job, or only the ID of the agent's job. It is zero until
// the hook may have begun.
func executionOf(run *inplacev1.HookRun) client.ObjectKey {
	noted := run.Annotations[inplacev1.ExecutionAnnotation]
	if namespace, name, isJob := strings.Cut(noted, "/"); isJob {
		return client.ObjectKey{Namespace: namespace, Name: name}
	}
	return client.ObjectKey{Name: noted}
}

// noteExecution stores the name before it is used. It follows from the UID, so that a HookRun which is made again
// runs again, and is then kept, so that one which is moved or restored does not. A Job also needs the finalizer.
func (r *Reconciler) noteExecution(ctx context.Context, run *inplacev1.HookRun, hook inplacev1.Hook) error {
	suffix := sha256.Sum256([]byte(run.UID))
	noted := cmp.Or(executionOf(run).Name, fmt.Sprintf("hook-%.34s-%x", hook.Name, suffix[:6]))
	if hook.Job != nil {
		noted = cmp.Or(hook.Job.Namespace, metav1.NamespaceSystem) + "/" + noted
	}
	return errors.Wrap(metadata.Change(ctx, r.Client, run, func(run *inplacev1.HookRun) {
		annotations.AddAnnotations(run, map[string]string{inplacev1.ExecutionAnnotation: noted})
		if capi.SetBlocksMove(run, true); hook.Job != nil {
			controllerutil.AddFinalizer(run, inplacev1.Finalizer)
		}
	}), "noting that the hook begins")
}

func timeoutOf(hook inplacev1.Hook) time.Duration {
	if hook.Timeout == nil {
		return defaultTimeout
	}
	return hook.Timeout.Duration
}
