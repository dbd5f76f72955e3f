package pod

import (
	"context"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"
)

// watch sends the pod's state whenever it may have changed, and the cause whenever that cannot be known, until
// the context ends. An informer would do the same, but comes back as much as a minute after the API server.
func (d *delivery) watch(ctx context.Context, states chan<- state, setbacks chan<- error) {
	for {
		if err := d.watchOnce(ctx, states); err != nil {
			send(ctx, setbacks, errors.Wrap(err, "failed to watch it"))
		}
		if !pause(ctx, d.timeouts.retry) {
			return
		}
	}
}

func (d *delivery) watchOnce(ctx context.Context, states chan<- state) error {
	pods := d.api.Pods(d.namespace)
	options := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, d.name).String()}

	// Only a list shows that the pod was deleted while nobody watched.
	request, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	list, err := pods.List(request, options)
	if err != nil {
		return err
	}
	var pod *corev1.Pod
	if len(list.Items) > 0 {
		pod = &list.Items[0]
	}
	send(ctx, states, stateOf(pod))

	// An API server that has lost its etcd keeps a watch open and says nothing, so none is trusted for long.
	request, cancel = context.WithTimeout(ctx, 2*requestTimeout)
	defer cancel()
	options.ResourceVersion, options.TimeoutSeconds = list.ResourceVersion, new(int64(requestTimeout.Seconds()))
	watcher, err := pods.Watch(request, options)
	if err != nil {
		return err
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		switch pod, isPod := event.Object.(*corev1.Pod); {
		case !isPod:
			return apierrors.FromObject(event.Object)
		case event.Type == watch.Deleted:
			send(ctx, states, stateOf(nil))
		default:
			send(ctx, states, stateOf(pod))
		}
	}
	return nil
}

// lastWarning returns the kubelet's latest complaint about the pod, or "". Why a sandbox or a volume cannot be
// set up shows only in events.
func (d *delivery) lastWarning(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	about := fields.Set{"involvedObject.name": d.name, "type": corev1.EventTypeWarning}
	events, err := d.api.Events(d.namespace).List(ctx, metav1.ListOptions{FieldSelector: about.String()})
	if err != nil || len(events.Items) == 0 {
		return ""
	}
	// Events are listed by name, which ends in the time.
	return oneLine(events.Items[len(events.Items)-1].Message)
}
