//go:build bench

package standin

import (
	"context"
	"maps"

	"github.com/pkg/errors"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controlplane/kubeadm/pkg/desiredstate"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	labv1 "github.com/cluster-api-inplace/cluster-api-inplace/test/lab/infra/v1alpha1"
)

// Register creates the started Site in the management cluster, with what Cluster API would make of those objects.
// It leaves out their policy and its Secret.
func (s *Site) Register(ctx context.Context, c client.Client, o *lab.Objects) error {
	deployment := o.MachineDeployment
	kubeconfig := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: o.Cluster.Namespace, Name: secret.Name(s.Name, secret.Kubeconfig)},
		Data:       map[string][]byte{secret.KubeconfigDataName: s.kubeconfig},
	}
	set := &clusterv1.MachineSet{ObjectMeta: *deployment.ObjectMeta.DeepCopy(), Spec: clusterv1.MachineSetSpec{
		ClusterName: s.Name, Replicas: deployment.Spec.Replicas, Selector: deployment.Spec.Selector, Template: deployment.Spec.Template,
	}}
	if err := create(ctx, c, nil, kubeconfig, o.LabCluster, o.MachineTemplate, o.Cluster, o.ControlPlane, deployment); err != nil {
		return err
	}
	if err := create(ctx, c, deployment, set); err != nil {
		return err
	}
	o.Cluster.Status.Initialization.InfrastructureProvisioned = new(true)
	if err := c.Status().Update(ctx, o.Cluster); err != nil {
		return errors.WithStack(err)
	}

	var creating errgroup.Group
	creating.SetLimit(4)
	for i, name := range s.NodeNames() {
		creating.Go(func() error {
			meta := func() metav1.ObjectMeta {
				return metav1.ObjectMeta{Namespace: o.Cluster.Namespace, Name: name, Labels: maps.Clone(o.Cluster.Labels)}
			}
			machine := &clusterv1.Machine{ObjectMeta: meta(), Spec: deployment.Spec.Template.Spec}
			machine.Annotations = map[string]string{addressAnnotation: s.addresses[name]}
			machine.Spec.ProviderID, machine.Spec.Bootstrap.ConfigRef.Kind, machine.Spec.Bootstrap.ConfigRef.Name = "lab://"+name, "KubeadmConfig", name
			machine.Spec.InfrastructureRef.Kind, machine.Spec.InfrastructureRef.Name = "LabMachine", name
			if i > 0 {
				return create(ctx, c, set, &bootstrapv1.KubeadmConfig{ObjectMeta: meta(), Spec: o.ConfigTemplate.Spec.Template.Spec}, machine)
			}
			machine.Labels[clusterv1.MachineControlPlaneLabel] = ""
			config, err := desiredstate.ComputeDesiredKubeadmConfig(o.ControlPlane, o.Cluster, false, name, nil)
			if err != nil {
				return errors.WithStack(err)
			}
			return create(ctx, c, o.ControlPlane, config, &labv1.LabMachine{ObjectMeta: meta()}, machine)
		})
	}
	return creating.Wait()
}

// create takes a nil owner for none.
func create(ctx context.Context, c client.Client, owner client.Object, objects ...client.Object) error {
	for _, object := range objects {
		if owner != nil {
			if err := controllerutil.SetControllerReference(owner, object, c.Scheme()); err != nil {
				return errors.WithStack(err)
			}
		}
		if err := c.Create(ctx, object); err != nil {
			return errors.Wrapf(err, "creating %T %s", object, object.GetName())
		}
	}
	return nil
}
