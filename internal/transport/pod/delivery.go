package pod

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

const (
	// jobLabel is the same on every delivery of one job to one node, whichever manager made it.
	jobLabel = "inplace.cluster.x-k8s.io/job"
	// deliveryLabel ties a pod to its Secrets.
	deliveryLabel = "inplace.cluster.x-k8s.io/delivery"

	// partingTime is how long a Run that was cancelled still tries to remove its pod.
	partingTime = 3 * time.Second
)

// delivery is one pod with its Secrets.
type delivery struct {
	*node
	api coreAPI
	job job.Job

	// critical gets the pod onto a node under pressure. It is not the default, because the kubelet of a full
	// node makes room for such a pod by ending somebody else's.
	critical bool

	// name is never used again, so that no kubelet can serve an earlier delivery's Secret or log.
	name string
	// namespace is empty until there is one.
	namespace string
	// replaces means that the namespace is an earlier delivery's. If that is being deleted, then CleanUp may be
	// what ended the earlier pod, and making another namespace would undo its work.
	replaces bool
}

func newName() string { return "inplace-agent-" + rand.String(10) }

func (d *delivery) replacement(cause lostError) *delivery {
	next := *d
	next.name, next.replaces, next.critical = newName(), true, d.critical || cause.evicted
	return &next
}

// jobKey stands for names that may be too long for a label.
func (d *delivery) jobKey() string {
	sum := sha256.Sum256([]byte(d.NodeName + "/" + d.job.ID))
	return fmt.Sprintf("%x", sum[:16])
}

func (d *delivery) run(ctx context.Context, reports *reports) (job.Journal, error) {
	defer d.remove(ctx)
	if err := d.timeouts.persist(ctx, d.create); err != nil {
		return job.Journal{}, err
	}
	return d.follow(ctx, reports)
}

// create makes whatever the pod needs, and then the pod. It may be repeated.
func (d *delivery) create(ctx context.Context) error {
	secrets, err := d.secrets()
	if err != nil {
		return failed(transport.DeliveryFailed, err)
	}
	// The API server admits a pod for any node, whether or not there is one.
	if _, err := d.api.Nodes().Get(ctx, d.NodeName, metav1.GetOptions{}); apierrors.IsNotFound(err) {
		return failed(transport.Unreachable, errors.New("the workload cluster has no such Node"))
	} else if err != nil {
		return errors.Wrap(err, "failed to read the Node")
	}
	namespace := d.namespace
	if !d.replaces {
		if namespace, err = ensureNamespace(ctx, d.api); err != nil {
			return err
		}
		d.namespace = namespace
	}

	// What a dead manager left is replaced and not reused: its image or its Secrets may be out of date.
	leftovers := fmt.Sprintf("%s=%s,%s!=%s", jobLabel, d.jobKey(), deliveryLabel, d.name)
	if err := removeAll(ctx, d.api, namespace, leftovers); err != nil {
		return err
	}

	if _, err := d.api.ServiceAccounts(namespace).Create(ctx, serviceAccount(), metav1.CreateOptions{}); notCreated(err) {
		return errors.Wrapf(err, "failed to create a ServiceAccount in Namespace %s", namespace)
	}
	for _, secret := range secrets {
		if _, err := d.api.Secrets(namespace).Create(ctx, secret, metav1.CreateOptions{}); notCreated(err) {
			return errors.Wrapf(err, "failed to create a Secret in Namespace %s", namespace)
		}
	}
	if _, err := d.api.Pods(namespace).Create(ctx, d.pod(), metav1.CreateOptions{}); notCreated(err) {
		return errors.Wrapf(err, "failed to create it in Namespace %s", namespace)
	}
	return nil
}

// notCreated lets pass an object that exists because only the answer to an earlier request was lost.
func notCreated(err error) bool { return err != nil && !apierrors.IsAlreadyExists(err) }

// remove deletes the pod and its Secrets, also after a cancellation. It cannot fail, since the job's result
// matters more: whatever stays goes with the next delivery of the job, or with CleanUp.
func (d *delivery) remove(ctx context.Context) {
	if d.namespace == "" {
		return
	}
	removal, cancel := context.WithTimeout(context.WithoutCancel(ctx), d.timeouts.removal)
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(partingTime, cancel) })()

	err := d.timeouts.persist(removal, func(ctx context.Context) error {
		return removeAll(ctx, d.api, d.namespace, deliveryLabel+"="+d.name)
	})
	if err != nil {
		log.FromContext(ctx).Error(err, "Leaving the agent's Pod for the end of the upgrade", "Pod", klog.KRef(d.namespace, d.name))
	}
}
