package sim

import (
	"context"
	"runtime"
	"time"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/infra"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

// register creates a Node that is not ready yet.
func (w workload) register(ctx context.Context, node infra.Node, controlPlane bool) error {
	object := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: map[string]string{
			corev1.LabelHostname: node.Name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: runtime.GOARCH,
		}},
		Spec: corev1.NodeSpec{ProviderID: node.ProviderID},
		Status: corev1.NodeStatus{NodeInfo: corev1.NodeSystemInfo{
			OperatingSystem: "linux", Architecture: runtime.GOARCH, KubeletVersion: node.Version,
		}},
	}
	if controlPlane {
		const role = "node-role.kubernetes.io/control-plane"
		object.Labels[role] = ""
		object.Spec.Taints = []corev1.Taint{{Key: role, Effect: corev1.TaintEffectNoSchedule}}
	}
	_, err := w.CoreV1().Nodes().Create(ctx, object, metav1.CreateOptions{})
	return errors.Wrap(client.IgnoreAlreadyExists(err), "failed to register the Node")
}

// Report tries again after any error, as a kubelet would with its next heartbeat.
func (w workload) Report(ctx context.Context, status pretend.Status) error {
	return retry.OnError(retry.DefaultBackoff, func(error) bool { return ctx.Err() == nil }, func() error {
		for _, component := range status.Components {
			if err := w.reportMirrorPod(ctx, status.Name, component); err != nil {
				return err
			}
		}
		return w.reportNode(ctx, status)
	})
}

func conditionStatus(value bool) corev1.ConditionStatus {
	if value {
		return corev1.ConditionTrue
	}
	return corev1.ConditionFalse
}

func (w workload) reportNode(ctx context.Context, status pretend.Status) error {
	node, err := w.CoreV1().Nodes().Get(ctx, status.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	conditions := []corev1.NodeCondition{
		{Type: corev1.NodeMemoryPressure, Status: corev1.ConditionFalse},
		{Type: corev1.NodeDiskPressure, Status: corev1.ConditionFalse},
		{Type: corev1.NodePIDPressure, Status: corev1.ConditionFalse},
		{Type: corev1.NodeReady, Status: conditionStatus(status.Ready)},
	}
	for i := range conditions {
		condition := &conditions[i]
		condition.LastHeartbeatTime, condition.LastTransitionTime = metav1.Now(), metav1.Now()
		// A MachineHealthCheck counts from the transition.
		for _, before := range node.Status.Conditions {
			if before.Type == condition.Type && before.Status == condition.Status {
				condition.LastTransitionTime = before.LastTransitionTime
			}
		}
	}
	node.Status.Conditions, node.Status.NodeInfo.KubeletVersion = conditions, status.KubeletVersion
	_, err = w.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{})
	return err
}

func (w workload) reportMirrorPod(ctx context.Context, node string, component pretend.Component) error {
	pods := w.CoreV1().Pods(system)
	name := component.Name + "-" + node
	pod, err := pods.Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		pod, err = pods.Create(ctx, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Name:        name,
				Labels:      map[string]string{"component": component.Name, "tier": "control-plane"},
				Annotations: map[string]string{corev1.MirrorPodAnnotationKey: name},
			},
			Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: component.Name, Image: component.Image}}},
		}, metav1.CreateOptions{})
	case err == nil && pod.Spec.Containers[0].Image != component.Image:
		pod.Spec.Containers[0].Image = component.Image
		pod, err = pods.Update(ctx, pod, metav1.UpdateOptions{})
	}
	if err != nil {
		return err
	}

	pod.Status.Phase = corev1.PodRunning
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: conditionStatus(component.Ready)}}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
		Name: component.Name, Image: component.Image, Ready: component.Ready,
		State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}},
	}}
	_, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

// finishDeletedPods confirms the end of each pod that is deleted or evicted from a running node, until the
// context ends. Nothing starts pods or reports their status: that is up to the test that creates them.
func (w workload) finishDeletedPods(ctx context.Context, running func(node string) bool) error {
	finish := func(object any) {
		pod, ok := object.(*corev1.Pod)
		if !ok || ptr.Deref(pod.DeletionGracePeriodSeconds, 0) == 0 || !running(pod.Spec.NodeName) {
			return
		}
		// The next resync makes up for a failure.
		_ = w.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
			GracePeriodSeconds: ptr.To[int64](0), Preconditions: metav1.NewUIDPreconditions(string(pod.UID)),
		})
	}
	informer := coreinformers.NewPodInformer(w, metav1.NamespaceAll, 5*time.Second, nil)
	if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: finish, UpdateFunc: func(_, object any) { finish(object) },
	}); err != nil {
		return err
	}
	go informer.RunWithContext(ctx)
	return nil
}

// deletePodsOf stands in for the garbage collector of pods whose node is gone.
func (w workload) deletePodsOf(ctx context.Context, node string) error {
	pods, err := w.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	if err != nil {
		return err
	}
	for _, pod := range pods.Items {
		if err := w.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0)); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
