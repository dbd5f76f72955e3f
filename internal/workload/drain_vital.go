package workload

import (
	"context"
	"slices"

	"github.com/pkg/errors"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// vitalPods knows the pods that an upgrade may need in order to end: Cluster API's controllers, and the webhooks
// without which writes are refused. Only the scheduler can tell whether there is room for one, and only after the
// eviction. So one is evicted only while another replica serves from a node that stays open.
type vitalPods struct {
	client client.Client

	// webhooks has the selectors of their Services, by namespace.
	webhooks map[string][]labels.Set

	// servingOn has the nodes of the replicas, by namespace and selector.
	servingOn map[[2]string][]string
}

func (w *Cluster) readVitalPods(ctx context.Context) (*vitalPods, error) {
	services := map[client.ObjectKey]bool{}
	note := func(config admissionv1.WebhookClientConfig, onFailure *admissionv1.FailurePolicyType) {
		if service := config.Service; service != nil && ptr.Deref(onFailure, admissionv1.Fail) == admissionv1.Fail {
			services[client.ObjectKey{Namespace: service.Namespace, Name: service.Name}] = true
		}
	}
	if err := each(ctx, w.client, &admissionv1.ValidatingWebhookConfigurationList{}, func(config *admissionv1.ValidatingWebhookConfiguration) {
		for _, webhook := range config.Webhooks {
			note(webhook.ClientConfig, webhook.FailurePolicy)
		}
	}); err != nil {
		return nil, err
	}
	if err := each(ctx, w.client, &admissionv1.MutatingWebhookConfigurationList{}, func(config *admissionv1.MutatingWebhookConfiguration) {
		for _, webhook := range config.Webhooks {
			note(webhook.ClientConfig, webhook.FailurePolicy)
		}
	}); err != nil {
		return nil, err
	}

	vital := &vitalPods{client: w.client, webhooks: map[string][]labels.Set{}, servingOn: map[[2]string][]string{}}
	for key := range services {
		var service corev1.Service
		if err := w.client.Get(ctx, key, &service); client.IgnoreNotFound(err) != nil {
			return nil, errors.Wrapf(err, "reading Service %s", key)
		}
		if len(service.Spec.Selector) > 0 {
			vital.webhooks[key.Namespace] = append(vital.webhooks[key.Namespace], service.Spec.Selector)
		}
	}
	return vital, nil
}

// lastOf says of what the pod is the last replica, or is "".
func (v *vitalPods) lastOf(ctx context.Context, pod *corev1.Pod, open []*corev1.Node) (string, error) {
	what, selectors := "the last replica of a webhook", v.webhooks[pod.Namespace]
	if provider, found := pod.Labels[clusterv1.ProviderNameLabel]; found {
		what, selectors = "the last replica of a Cluster API controller", append(slices.Clone(selectors), labels.Set{clusterv1.ProviderNameLabel: provider})
	}
	for _, selector := range selectors {
		if !labels.SelectorFromValidatedSet(selector).Matches(labels.Set(pod.Labels)) {
			continue
		}
		nodes, err := v.replicas(ctx, pod.Namespace, selector)
		if err != nil || !slices.ContainsFunc(open, func(node *corev1.Node) bool {
			return node.Name != pod.Spec.NodeName && slices.Contains(nodes, node.Name)
		}) {
			return what, err
		}
	}
	return "", nil
}

// replicas returns the nodes from which those pods serve.
func (v *vitalPods) replicas(ctx context.Context, namespace string, selector labels.Set) ([]string, error) {
	key := [2]string{namespace, selector.String()}
	nodes, known := v.servingOn[key]
	if known {
		return nodes, nil
	}
	err := each(ctx, v.client, &corev1.PodList{}, func(pod *corev1.Pod) {
		if serving(pod) {
			nodes = append(nodes, pod.Spec.NodeName)
		}
	}, client.InNamespace(namespace), client.MatchingLabels(selector))
	v.servingOn[key] = nodes
	return nodes, err
}
