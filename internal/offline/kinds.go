package offline

import (
	"context"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	controlplaneconversion "sigs.k8s.io/cluster-api/controlplane/kubeadm/webhooks/conversion"
	"sigs.k8s.io/cluster-api/core/webhooks/conversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// The kinds that a plan uses.
const (
	clusterKind      = "Cluster"
	classKind        = "ClusterClass"
	controlPlaneKind = "KubeadmControlPlane"
	deploymentKind   = "MachineDeployment"
	setKind          = "MachineSet"
	machineKind      = "Machine"
	machinePoolKind  = "MachinePool"
	policyKind       = "UpgradePolicy"
	catalogKind      = "ReleaseCatalog"
)

// olderVersion is the one before Cluster API's present one.
const olderVersion = "v1beta1"

type decoder func([]byte) (client.Object, error)

type kind struct {
	schema.GroupVersionKind

	// decodeOlder reads olderVersion, and is nil for our own kinds.
	decode, decodeOlder decoder
}

var kinds = []kind{
	converted(clusterv1.GroupVersion.WithKind(clusterKind), conversion.ConvertClusterV1Beta1ToHub),
	converted(clusterv1.GroupVersion.WithKind(classKind), conversion.ConvertClusterClassV1Beta1ToHub),
	converted(controlplanev1.GroupVersion.WithKind(controlPlaneKind), controlplaneconversion.ConvertKubeadmControlPlaneV1Beta1ToHub),
	converted(clusterv1.GroupVersion.WithKind(deploymentKind), conversion.ConvertMachineDeploymentV1Beta1ToHub),
	converted(clusterv1.GroupVersion.WithKind(setKind), conversion.ConvertMachineSetV1Beta1ToHub),
	converted(clusterv1.GroupVersion.WithKind(machineKind), conversion.ConvertMachineV1Beta1ToHub),
	converted(clusterv1.GroupVersion.WithKind(machinePoolKind), conversion.ConvertMachinePoolV1Beta1ToHub),
	{GroupVersionKind: inplacev1.GroupVersion.WithKind(policyKind), decode: decode[inplacev1.UpgradePolicy]},
	{GroupVersionKind: inplacev1.GroupVersion.WithKind(catalogKind), decode: decode[inplacev1.ReleaseCatalog]},
}

// kindNamed returns nil for a kind that plans do not use.
func kindNamed(name string) *kind {
	for i := range kinds {
		if kinds[i].Kind == name {
			return &kinds[i]
		}
	}
	return nil
}

type pointerTo[T any] interface {
	*T
	client.Object
}

func decode[T any, P pointerTo[T]](text []byte) (client.Object, error) {
	object := P(new(T))
	return object, errors.WithStack(kubejson.Unmarshal(text, object))
}

func converted[Old, T any, O pointerTo[Old], P pointerTo[T]](gvk schema.GroupVersionKind, convert func(context.Context, O, P) error) kind {
	return kind{GroupVersionKind: gvk, decode: decode[T, P], decodeOlder: func(text []byte) (client.Object, error) {
		old, err := decode[Old, O](text)
		if err != nil {
			return old, err
		}
		object := P(new(T))
		if err := convert(context.Background(), old.(O), object); err != nil {
			return old, errors.WithStack(err)
		}
		return object, nil
	}}
}
