//go:build e2e && e2efull

package equivalence

import (
	"context"
	"path"
	"strings"

	"github.com/pkg/errors"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// comparedKinds are compared with all their objects, in every namespace.
var comparedKinds = map[schema.GroupVersion][]string{
	corev1.SchemeGroupVersion: {"ConfigMap", "Node", "Service", "ServiceAccount"},
	appsv1.SchemeGroupVersion: {"DaemonSet", "Deployment"},
	rbacv1.SchemeGroupVersion: {"ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"},
}

// datedConfigMap holds only the day on which the cluster was created.
const datedConfigMap = "ConfigMap kube-system/kube-apiserver-legacy-service-account-token-tracking"

func (c *clusterCopy) observeObjects(ctx context.Context, o observation) error {
	for groupVersion, kinds := range comparedKinds {
		for _, kind := range kinds {
			list := &unstructured.UnstructuredList{}
			list.SetGroupVersionKind(groupVersion.WithKind(kind + "List"))
			if err := c.Workload.List(ctx, list); err != nil {
				return errors.Wrapf(err, "listing the kind %s", kind)
			}
			for _, object := range list.Items {
				part := kind + " " + path.Join(object.GetNamespace(), object.GetName())
				if part == datedConfigMap {
					continue
				}
				if err := o.addObject(part, object.Object); err != nil {
					return errors.Wrapf(err, "reading %s", part)
				}
			}
		}
	}
	return nil
}

func (o observation) addObject(part string, object map[string]any) error {
	delete(object, "status")
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(object, "metadata", field)
	}
	files, _, err := unstructured.NestedStringMap(object, "data")
	if err != nil {
		return errors.WithStack(err)
	}
	delete(object, "data")
	for name, content := range files {
		// cluster-info has a signature for each bootstrap token, until that expires.
		if strings.HasPrefix(name, "jws-kubeconfig-") {
			continue
		}
		if err := o.addFile(part+" "+name, []byte(content)); err != nil {
			return errors.Wrap(err, name)
		}
	}
	text, err := yaml.Marshal(object)
	o.state[part] = string(text)
	return errors.WithStack(err)
}

// checkAtRest returns nil once the add-ons are rolled out and the mirror pods are ready.
func (c *clusterCopy) checkAtRest(ctx context.Context) error {
	proxy, dns, pods := &appsv1.DaemonSet{}, &appsv1.Deployment{}, &corev1.PodList{}
	for name, object := range map[string]client.Object{"kube-proxy": proxy, "coredns": dns} {
		if err := c.Workload.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: name}, object); err != nil {
			return errors.Wrapf(err, "reading the add-on %s", name)
		}
	}
	if s := proxy.Status; s.ObservedGeneration != proxy.Generation || min(s.UpdatedNumberScheduled, s.NumberAvailable) != s.DesiredNumberScheduled {
		return errors.Errorf("kube-proxy is not rolled out: %+v", s)
	}
	if s := dns.Status; s.ObservedGeneration != dns.Generation || s.UpdatedReplicas != s.Replicas || s.AvailableReplicas != *dns.Spec.Replicas {
		return errors.Errorf("coredns is not rolled out: %+v", s)
	}
	if err := c.Workload.List(ctx, pods, client.MatchingLabels{"tier": "control-plane"}); err != nil {
		return errors.Wrap(err, "listing the mirror pods")
	}
	ready := 0
	for _, pod := range pods.Items {
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue {
				ready++
			}
		}
	}
	if want := len(c.nodes) * len(components); ready != want {
		return errors.Errorf("%d of %d mirror pods are ready", ready, want)
	}
	return nil
}
