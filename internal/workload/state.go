package workload

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"
	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cluster-api/controllers/noderefutil"
	"sigs.k8s.io/cluster-api/util/container"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// components are the static pods that carry the Kubernetes version. etcd has its own, and its own check.
var components = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"}

// State is what the workload cluster runs.
type State struct {
	Nodes map[string]Node

	// ConfiguredVersion is the version in kubeadm's ConfigMap.
	ConfiguredVersion version.Version

	// The add-ons' images are empty where an add-on is not installed, or is not kubeadm's.
	KubeProxyImage, CoreDNSImage string

	// ReplacedAddOns maps those that are not kubeadm's, as Kind/name, to their image.
	ReplacedAddOns map[string]string
}

// Node is what one node runs.
type Node struct {
	Name            string
	OperatingSystem string
	Architecture    string

	// Running has the version of the kubelet and of each control-plane component, as far as they are known.
	Running []version.Version

	// Problem says what is unhealthy, and is empty if nothing is.
	Problem string

	// ReadySince is when the Node last became Ready, by its own clock.
	ReadySince time.Time

	CordonedByOthers bool

	// Starting names the pods that are not Ready yet, and are no Problem because the agent vouches for them.
	Starting []string
}

// Observe reads the workload cluster. controlPlane says which Nodes should run a control plane, and
// vouched is by Node too.
//
// It stands between each machine and the next, and an edge cluster is far away, so its requests overlap.
func (w *Cluster) Observe(ctx context.Context, controlPlane map[string]bool, vouched map[string]Vouched) (*State, error) {
	var objects corev1.NodeList
	if err := w.client.List(ctx, &objects); err != nil {
		return nil, errors.Wrap(err, "listing Nodes")
	}

	var (
		reading   errgroup.Group
		nodes     = make([]Node, len(objects.Items))
		config    *kubeadmConfig
		kubeProxy appsv1.DaemonSet
		coreDNS   appsv1.Deployment
	)
	reading.Go(func() (err error) {
		config, err = w.readKubeadmConfig(ctx)
		return err
	})
	for name, addOn := range map[string]client.Object{"kube-proxy": &kubeProxy, "coredns": &coreDNS} {
		reading.Go(func() error {
			return errors.Wrapf(client.IgnoreNotFound(w.client.Get(ctx, systemObject(name), addOn)), "reading the add-on %s", name)
		})
	}
	for i := range objects.Items {
		object := &objects.Items[i]
		reading.Go(func() (err error) {
			nodes[i], err = w.describe(ctx, object, controlPlane[object.Name], vouched[object.Name])
			return err
		})
	}
	if err := reading.Wait(); err != nil {
		return nil, err
	}

	state := &State{Nodes: map[string]Node{}, ConfiguredVersion: config.version(), ReplacedAddOns: map[string]string{}}
	for _, node := range nodes {
		state.Nodes[node.Name] = node
	}
	ifKubeadms := func(id, image, repository string) string {
		if image == "" || imageRepository(image) == repository {
			return image
		}
		state.ReplacedAddOns[id] = image
		return ""
	}
	state.KubeProxyImage = ifKubeadms("DaemonSet/kube-proxy", imageOf(kubeProxy.Spec.Template.Spec, "kube-proxy"), config.kubeProxyRepository())
	state.CoreDNSImage = ifKubeadms("Deployment/coredns", imageOf(coreDNS.Spec.Template.Spec, "coredns"), config.coreDNSRepository())
	return state, nil
}

// ObserveNode reads one node.
func (w *Cluster) ObserveNode(ctx context.Context, name string, controlPlane bool, vouched Vouched) (Node, error) {
	node, err := w.node(ctx, name)
	if err != nil {
		return Node{}, err
	}
	return w.describe(ctx, node, controlPlane, vouched)
}

func (w *Cluster) describe(ctx context.Context, object *corev1.Node, controlPlane bool, vouched Vouched) (Node, error) {
	node := Node{Name: object.Name, OperatingSystem: object.Status.NodeInfo.OperatingSystem, Architecture: object.Status.NodeInfo.Architecture}
	node.CordonedByOthers = object.Spec.Unschedulable && !metav1.HasAnnotation(object.ObjectMeta, inplacev1.CordonAnnotation)
	if ready := noderefutil.GetReadyCondition(&object.Status); ready != nil {
		node.ReadySince = ready.LastTransitionTime.Time
	}
	var problems []string
	if !noderefutil.IsNodeReady(object) {
		problems = append(problems, fmt.Sprintf("Node %s is not Ready", node.Name))
	} else if slices.ContainsFunc(object.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeUnreachable }) {
		// The taint outlasts an outage until a controller manager leads again. If KCP sees it, it reports the
		// control plane as unknown and does not look again before its resync, 10 minutes later.
		problems = append(problems, fmt.Sprintf("Node %s is still tainted as unreachable", node.Name))
	}
	if kubelet, err := version.Parse(object.Status.NodeInfo.KubeletVersion); err == nil {
		node.Running = append(node.Running, kubelet)
	} else {
		problems = append(problems, fmt.Sprintf("Node %s reports no kubelet version that can be read", node.Name))
	}

	for _, component := range components {
		if !controlPlane {
			break
		}
		pod, name := &corev1.Pod{}, component+"-"+node.Name
		switch err := w.client.Get(ctx, systemObject(name), pod); {
		case apierrors.IsNotFound(err):
			problems = append(problems, fmt.Sprintf("Pod kube-system/%s is missing", name))
		case err != nil:
			return Node{}, errors.Wrapf(err, "reading Pod kube-system/%s", name)
		case isReady(pod):
		case vouched.awaitsFirstProbe(pod, component):
			node.Starting = append(node.Starting, name)
		default:
			problems = append(problems, fmt.Sprintf("Pod kube-system/%s is not Ready", name))
		}
		// An image tag cannot hold a "+", so kubeadm writes "_" for it.
		if running, err := version.Parse(strings.ReplaceAll(ImageTag(imageOf(pod.Spec, component)), "_", "+")); err == nil {
			node.Running = append(node.Running, running)
		}
	}
	node.Problem = strings.Join(problems, ", ")

	// etcd's health is asked of etcd. Its pod matters only to those who go by Ready, as Cluster API does.
	if vouched != (Vouched{}) {
		pod, name := &corev1.Pod{}, "etcd-"+node.Name
		if err := w.client.Get(ctx, systemObject(name), pod); client.IgnoreNotFound(err) != nil {
			return Node{}, errors.Wrapf(err, "reading Pod kube-system/%s", name)
		}
		if !isReady(pod) && vouched.young(pod, "etcd") != nil {
			node.Starting = append(node.Starting, name)
		}
	}
	return node, nil
}

func (w *Cluster) node(ctx context.Context, name string) (*corev1.Node, error) {
	node := &corev1.Node{}
	return node, errors.Wrapf(w.client.Get(ctx, client.ObjectKey{Name: name}, node), "reading Node %s", name)
}

// ImageTag returns the image's tag, or "" if it has none.
func ImageTag(image string) string {
	parsed, _ := container.ImageFromString(image)
	return parsed.Tag
}

// imageRepository returns the image as it is written, without tag and digest.
func imageRepository(image string) string {
	name, _, _ := strings.Cut(image, "@")
	if i := strings.LastIndex(name, ":"); i > strings.LastIndex(name, "/") {
		return name[:i]
	}
	return name
}

func imageOf(pod corev1.PodSpec, name string) string {
	for _, c := range pod.Containers {
		if c.Name == name {
			return c.Image
		}
	}
	return ""
}

func isReady(pod *corev1.Pod) bool {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition.Status == corev1.ConditionTrue
		}
	}
	return false
}

func systemObject(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: name}
}
