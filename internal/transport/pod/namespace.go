package pod

import (
	"context"
	"fmt"
	"slices"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
)

const (
	// Namespace is where the pods run. While that name is taken, by somebody else's namespace or by one of ours
	// that is still terminating, it gets a suffix from -2 to -9.
	Namespace = "capi-inplace-agent"
	// Label is on everything that the transport creates, with the value "true".
	Label = "inplace.cluster.x-k8s.io/agent"

	maxNamespaces = 9
)

// namespaceNames are few and fixed, so that a cluster's admission policies can exempt them, and so that
// concurrent Runs agree on one.
func namespaceNames() []string {
	names := []string{Namespace}
	for suffix := 2; suffix <= maxNamespaces; suffix++ {
		names = append(names, fmt.Sprintf("%s-%d", Namespace, suffix))
	}
	return names
}

// isOurs asks for both the name and the label, since either alone may be an accident.
func isOurs(namespace corev1.Namespace) bool {
	return namespace.Labels[Label] == "true" && slices.Contains(namespaceNames(), namespace.Name)
}

func inUse(namespace corev1.Namespace) bool {
	return isOurs(namespace) && namespace.DeletionTimestamp == nil
}

func ourNamespaces(ctx context.Context, api coreAPI) ([]corev1.Namespace, error) {
	list, err := api.Namespaces().List(ctx, metav1.ListOptions{LabelSelector: Label})
	if err != nil {
		return nil, errors.Wrap(err, "failed to list Namespaces")
	}
	return slices.DeleteFunc(list.Items, func(namespace corev1.Namespace) bool { return !isOurs(namespace) }), nil
}

// ensureNamespace returns a namespace of ours. It does not wait for one that is terminating, which takes for
// ever in a cluster with a broken aggregated API.
func ensureNamespace(ctx context.Context, api coreAPI) (string, error) {
	existing, err := ourNamespaces(ctx, api)
	if err != nil {
		return "", err
	}
	if i := slices.IndexFunc(existing, inUse); i >= 0 {
		return existing[i].Name, nil
	}
	for _, name := range namespaceNames() {
		namespace, err := api.Namespaces().Create(ctx, newNamespace(name), metav1.CreateOptions{})
		if apierrors.IsAlreadyExists(err) {
			namespace, err = api.Namespaces().Get(ctx, name, metav1.GetOptions{})
		}
		if err != nil {
			return "", errors.Wrapf(err, "failed to create Namespace %s", name)
		}
		if inUse(*namespace) {
			return name, nil
		}
	}
	return "", failed(transport.PodRefused, errors.Errorf(
		"the Namespaces %[1]s and %[1]s-2 to %[1]s-%d are all terminating or somebody else's", Namespace, maxNamespaces))
}

func newNamespace(name string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: name,
		Labels: map[string]string{
			Label:                                "true",
			"pod-security.kubernetes.io/enforce": "privileged",
			"pod-security.kubernetes.io/audit":   "privileged",
			"pod-security.kubernetes.io/warn":    "privileged",
		},
		// A cluster's default node selector would have the kubelet reject the pod on every other node.
		Annotations: map[string]string{"scheduler.alpha.kubernetes.io/node-selector": ""},
	}}
}

// CleanUp removes all that the transport made in a cluster, and nothing else. It does not wait for it to go.
func CleanUp(ctx context.Context, cluster *rest.Config) error {
	api, err := connect(cluster)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	namespaces, err := ourNamespaces(ctx, api)
	if err != nil {
		return err
	}
	for _, namespace := range namespaces {
		// The namespace goes first, so that no Run can replace its pod.
		if inUse(namespace) {
			err := api.Namespaces().Delete(ctx, namespace.Name, *metav1.NewPreconditionDeleteOptions(string(namespace.UID)))
			if err != nil && !apierrors.IsNotFound(err) {
				return errors.Wrapf(err, "failed to delete Namespace %s", namespace.Name)
			}
		}
		// Left to the namespace's controller, a pod on a node that is down would keep the namespace for ever.
		if err := removeAll(ctx, api, namespace.Name, Label); err != nil {
			return err
		}
	}
	return nil
}

// removeAll deletes the pods and Secrets that a label selector matches. A pod has nothing to finish, so it gets
// no grace: it is gone at once, and no drain waits for it.
func removeAll(ctx context.Context, api coreAPI, namespace, selector string) error {
	now, matching := *metav1.NewDeleteOptions(0), metav1.ListOptions{LabelSelector: selector}
	if err := api.Pods(namespace).DeleteCollection(ctx, now, matching); err != nil {
		return errors.Wrapf(err, "failed to delete Pods in Namespace %s", namespace)
	}
	return errors.Wrapf(api.Secrets(namespace).DeleteCollection(ctx, now, matching), "failed to delete Secrets in Namespace %s", namespace)
}
