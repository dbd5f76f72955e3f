package workload

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// kubeadm's add-ons, by the name of their object and their container.
const (
	CoreDNS   = "coredns"
	KubeProxy = "kube-proxy"
)

// AddOn is CoreDNS's Deployment or kube-proxy's DaemonSet.
type AddOn struct {
	// ID is Kind/name.
	ID, Image string

	Desired, Available int

	// MaxUnavailable is a DaemonSet's, and otherwise 0.
	MaxUnavailable int

	// Unnoticed is true if its controller has not seen its spec, and RolledOut if that counts every pod as new and available.
	Unnoticed, RolledOut bool

	// Frozen says why its controller replaces no pod, or is "".
	Frozen string

	// Pods is filled in by ObservePodsOf.
	Pods     []AddOnPod
	selector *metav1.LabelSelector
	name     string
}

// AddOnPod is a pod that has not ended.
type AddOnPod struct {
	Name, Node, Image string
	Created           time.Time
	Leaving           bool

	// Trouble completes a sentence about it, and is "" if it is Ready.
	Trouble string
}

// ObserveAddOn reads CoreDNS or KubeProxy. One that does not exist has rolled out.
func (w *Cluster) ObserveAddOn(ctx context.Context, name string) (AddOn, error) {
	var (
		addOn AddOn
		err   error
	)
	if name == CoreDNS {
		var d appsv1.Deployment
		err = w.client.Get(ctx, systemObject(name), &d)
		addOn = describeDeployment(&d)
	} else {
		var d appsv1.DaemonSet
		err = w.client.Get(ctx, systemObject(name), &d)
		addOn = describeDaemonSet(&d)
	}
	addOn.name, addOn.RolledOut = name, addOn.RolledOut || err != nil
	return addOn, errors.Wrapf(client.IgnoreNotFound(err), "reading the add-on %s", name)
}

func describeDeployment(d *appsv1.Deployment) AddOn {
	desired, status := ptr.Deref(d.Spec.Replicas, 1), d.Status
	addOn := AddOn{
		ID: "Deployment/" + CoreDNS, Image: imageOf(d.Spec.Template.Spec, CoreDNS), selector: d.Spec.Selector,
		Desired: int(desired), Available: int(status.AvailableReplicas), Unnoticed: status.ObservedGeneration < d.Generation,
	}
	addOn.RolledOut = !addOn.Unnoticed && status.Replicas == desired && status.UpdatedReplicas == desired && status.AvailableReplicas == desired
	if d.Spec.Paused {
		addOn.Frozen = "is paused"
	}
	return addOn
}

func describeDaemonSet(d *appsv1.DaemonSet) AddOn {
	desired, status := d.Status.DesiredNumberScheduled, d.Status
	addOn := AddOn{
		ID: "DaemonSet/" + KubeProxy, Image: imageOf(d.Spec.Template.Spec, KubeProxy), selector: d.Spec.Selector,
		Desired: int(desired), Available: int(status.NumberAvailable), Unnoticed: status.ObservedGeneration < d.Generation,
	}
	addOn.RolledOut = !addOn.Unnoticed && status.UpdatedNumberScheduled == desired && status.NumberAvailable == desired
	if strategy := d.Spec.UpdateStrategy; strategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
		addOn.Frozen = "has the updateStrategy OnDelete"
	} else if strategy.RollingUpdate != nil {
		addOn.MaxUnavailable, _ = intstr.GetScaledValueFromIntOrPercent(strategy.RollingUpdate.MaxUnavailable, addOn.Desired, true)
	}
	return addOn
}

// ObservePodsOf adds the add-on's pods to it.
func (w *Cluster) ObservePodsOf(ctx context.Context, addOn *AddOn) error {
	selector, err := metav1.LabelSelectorAsSelector(addOn.selector)
	var pods corev1.PodList
	if err == nil {
		err = w.client.List(ctx, &pods, client.InNamespace(metav1.NamespaceSystem), client.MatchingLabelsSelector{Selector: selector})
	}
	for i := range pods.Items {
		if pod := &pods.Items[i]; pod.Status.Phase != corev1.PodFailed && pod.Status.Phase != corev1.PodSucceeded {
			addOn.Pods = append(addOn.Pods, AddOnPod{
				Name: pod.Name, Node: pod.Spec.NodeName, Image: imageOf(pod.Spec, addOn.name),
				Created: pod.CreationTimestamp.Time, Leaving: !pod.DeletionTimestamp.IsZero(), Trouble: addOnTrouble(pod),
			})
		}
	}
	return errors.Wrapf(err, "listing the pods of %s", addOn.ID)
}

func addOnTrouble(pod *corev1.Pod) string {
	if isReady(pod) {
		return ""
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return "cannot be scheduled: " + strings.TrimSuffix(condition.Message, ".")
		}
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := container.State.Waiting; waiting != nil {
			return strings.TrimRight(fmt.Sprintf("is in %s: %s", waiting.Reason, waiting.Message), ":. ")
		}
	}
	return "is not Ready"
}

// ConfigureCoreDNS sets the image that kubeadm installs. An empty field is kubeadm's default.
func (w *Cluster) ConfigureCoreDNS(ctx context.Context, image bootstrapv1.DNS, basis client.Object) error {
	return w.editKubeadmConfig(ctx, basis, func(fields map[string]any) {
		dns := map[string]any{}
		existing, found := fields["dns"].(map[string]any)
		maps.Copy(dns, existing)
		for field, value := range map[string]string{"imageRepository": image.ImageRepository, "imageTag": image.ImageTag} {
			if dns[field] = value; value == "" {
				delete(dns, field)
			}
		}
		if found || len(dns) > 0 {
			fields["dns"] = dns
		}
	})
}
