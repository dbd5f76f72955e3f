package lab

import (
	"context"
	"os"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/cluster-api/util/kubeconfig"
	"sigs.k8s.io/controller-runtime/pkg/client"

	labv1 "github.com/cluster-api-inplace/cluster-api-inplace/test/lab/infra/v1alpha1"
)

// Cluster is a workload cluster in a lab.
type Cluster struct {
	Namespace, Name string

	// Workload and WorkloadConfig reach the cluster as its administrator, without a cache.
	Workload       client.WithWatch
	WorkloadConfig *rest.Config

	// Created holds the objects as they were created. It is not kept up to date.
	Created *Objects

	lab *Lab
}

// CreateCluster creates a cluster with a policy for it, and returns once Cluster API calls it available and up
// to date. Any number of clusters may be created at once.
func (l *Lab) CreateCluster(ctx context.Context, spec ClusterSpec) (*Cluster, error) {
	if spec.Transport == Pod && l.inventory.Nodes == nil {
		return nil, ErrSimulatedPod
	}
	c := &Cluster{Namespace: spec.Namespace, Name: spec.Name, Created: l.ObjectsFor(spec), lab: l}
	if spec.VirtualIP {
		if err := l.useVirtualIP(c.Created); err != nil {
			return nil, err
		}
	}
	if spec.Edit != nil {
		spec.Edit(c.Created)
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: spec.Namespace}}
	if err := client.IgnoreAlreadyExists(l.create(ctx, namespace)); err != nil {
		return nil, err
	}
	if err := l.create(ctx, c.Created.list()...); err != nil {
		return nil, err
	}
	if err := c.WaitSettled(ctx); err != nil {
		return nil, err
	}

	admin, err := kubeconfig.FromSecret(ctx, l.Client, c.Key(""))
	if err != nil {
		return nil, errors.Wrapf(err, "reading the kubeconfig of Cluster %s", c.Key(""))
	}
	path := l.Dir.WorkloadKubeconfig(c.Namespace, c.Name)
	if err := os.WriteFile(path, admin, 0o600); err != nil {
		return nil, errors.WithStack(err)
	}
	c.WorkloadConfig, c.Workload, err = connect(path)
	return c, err
}

// Key returns the key of the object whose name is the cluster's followed by suffix, such as "-cp".
func (c *Cluster) Key(suffix string) client.ObjectKey {
	return client.ObjectKey{Namespace: c.Namespace, Name: c.Name + suffix}
}

// List lists the objects of one kind that carry the cluster's name as their label.
func (c *Cluster) List(ctx context.Context, list client.ObjectList) error {
	err := c.lab.Client.List(ctx, list, client.InNamespace(c.Namespace), client.MatchingLabels(clusterLabels(c.Name)))
	return errors.Wrapf(err, "listing the objects of Cluster %s", c.Key(""))
}

// AddMachineSet adds workers in a MachineSet that no MachineDeployment owns, and waits for them.
func (c *Cluster) AddMachineSet(ctx context.Context, name, version string, replicas int32) (*clusterv1.MachineSet, error) {
	labels := map[string]string{clusterv1.ClusterNameLabel: c.Name, clusterv1.MachineSetNameLabel: name}
	set := &clusterv1.MachineSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: name},
		Spec: clusterv1.MachineSetSpec{
			ClusterName: c.Name,
			Replicas:    &replicas,
			Selector:    metav1.LabelSelector{MatchLabels: labels},
			Template: clusterv1.MachineTemplateSpec{
				ObjectMeta: clusterv1.ObjectMeta{Labels: labels},
				Spec:       workerSpec(c.Name, version, c.Created.ConfigTemplate, c.Created.MachineTemplate),
			},
		},
	}
	if err := c.lab.create(ctx, set); err != nil {
		return nil, err
	}
	return set, c.WaitSettled(ctx)
}

// AddMachine adds a worker whose Machine nothing but the Cluster owns, and waits for it.
func (c *Cluster) AddMachine(ctx context.Context, name, version string) (*clusterv1.Machine, error) {
	meta := func() metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: c.Namespace, Name: name, Labels: clusterLabels(c.Name)}
	}
	config := &bootstrapv1.KubeadmConfig{ObjectMeta: meta(), Spec: *c.Created.ConfigTemplate.Spec.Template.Spec.DeepCopy()}
	labMachine := &labv1.LabMachine{ObjectMeta: meta()}
	machine := &clusterv1.Machine{ObjectMeta: meta(), Spec: workerSpec(c.Name, version, config, labMachine)}
	if err := c.lab.create(ctx, config, labMachine, machine); err != nil {
		return nil, err
	}
	return machine, c.WaitSettled(ctx)
}

// MachineOf returns the Machine of a node, such as "cp1".
func (c *Cluster) MachineOf(ctx context.Context, nodeName string) (*clusterv1.Machine, error) {
	machines := &clusterv1.MachineList{}
	if err := c.List(ctx, machines); err != nil {
		return nil, err
	}
	for i := range machines.Items {
		if machines.Items[i].Status.NodeRef.Name == nodeName {
			return &machines.Items[i], nil
		}
	}
	return nil, errors.Errorf("no Machine of Cluster %s has the node %s", c.Key(""), nodeName)
}

// Delete deletes the Cluster and waits until it is gone, and its nodes with it.
func (c *Cluster) Delete(ctx context.Context) error {
	cluster := &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: c.Name}}
	if err := c.lab.Client.Delete(ctx, cluster); client.IgnoreNotFound(err) != nil {
		return errors.Wrapf(err, "deleting Cluster %s", c.Key(""))
	}
	return c.lab.Eventually(ctx, func(ctx context.Context) error {
		if err := c.lab.Client.Get(ctx, c.Key(""), cluster); err != nil {
			return client.IgnoreNotFound(err)
		}
		return errors.Errorf("Cluster %s still exists: %s", c.Key(""), conditions.GetMessage(cluster, clusterv1.DeletingCondition))
	})
}
