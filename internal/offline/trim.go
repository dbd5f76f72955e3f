package offline

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// trim drops the bulk that no plan reads.
func trim(object client.Object) {
	object.SetResourceVersion("")
	delete(object.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
	switch object := object.(type) {
	case *clusterv1.ClusterClass:
		object.ManagedFields, object.Status = nil, clusterv1.ClusterClassStatus{}
		object.Spec = clusterv1.ClusterClassSpec{KubernetesVersions: object.Spec.KubernetesVersions}
	case *clusterv1.MachineSet:
		// Who applies a version matters only where it is declared.
		if metav1.GetControllerOfNoCopy(object) != nil {
			object.ManagedFields = nil
		}
		object.Status = clusterv1.MachineSetStatus{Replicas: object.Status.Replicas}
	case *clusterv1.Machine:
		object.ManagedFields = nil
		object.Labels, object.Annotations = onlyClusterAPIs(object.Labels), onlyClusterAPIs(object.Annotations)
		object.Spec = clusterv1.MachineSpec{ClusterName: object.Spec.ClusterName, Version: object.Spec.Version, FailureDomain: object.Spec.FailureDomain}
		object.Status = trimStatus(object.Status)
	}
}

func onlyClusterAPIs(marks map[string]string) map[string]string {
	kept := map[string]string{}
	for name, value := range marks {
		if strings.Contains(name, clusterv1.GroupVersion.Group+"/") {
			kept[name] = value
		}
	}
	return kept
}

// trimStatus keeps what a Machine's node runs, and those of the used conditions that are not true.
func trimStatus(status clusterv1.MachineStatus) clusterv1.MachineStatus {
	trimmed := clusterv1.MachineStatus{NodeRef: status.NodeRef, Phase: status.Phase}
	if info := status.NodeInfo; info != nil {
		trimmed.NodeInfo = &corev1.NodeSystemInfo{KubeletVersion: info.KubeletVersion, OperatingSystem: info.OperatingSystem, Architecture: info.Architecture}
	}
	conditions := status.Conditions
	if len(conditions) == 0 {
		conditions = olderConditions(status)
	}
	for _, c := range conditions {
		if c.Status != metav1.ConditionTrue && slices.Contains(usedConditions, c.Type) {
			trimmed.Conditions = append(trimmed.Conditions, metav1.Condition{Type: c.Type, Status: c.Status, Reason: c.Reason})
		}
	}
	return trimmed
}

// olderConditions returns those of a Cluster API that had no others yet. It had no NodeReady either.
func olderConditions(status clusterv1.MachineStatus) (conditions []metav1.Condition) {
	for _, c := range (&clusterv1.Machine{Status: status}).GetV1Beta1Conditions() {
		name := string(c.Type)
		if name == clusterv1.MachineNodeHealthyCondition {
			name = clusterv1.MachineNodeReadyCondition
		}
		conditions = append(conditions, metav1.Condition{Type: name, Status: metav1.ConditionStatus(c.Status), Reason: c.Reason})
	}
	return conditions
}
