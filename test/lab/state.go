package lab

import (
	"context"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	labv1 "github.com/cluster-api-inplace/cluster-api-inplace/test/lab/infra/v1alpha1"
)

// state is what the management cluster holds for one cluster.
type state struct {
	cluster      clusterv1.Cluster
	labCluster   labv1.LabCluster
	controlPlane controlplanev1.KubeadmControlPlane
	deployments  clusterv1.MachineDeploymentList
	sets         clusterv1.MachineSetList
	machines     clusterv1.MachineList
	labMachines  labv1.LabMachineList
}

// eachWritten visits the objects that an upgrade writes to.
func (s *state) eachWritten(visit func(client.Object)) {
	visit(&s.cluster)
	visit(&s.labCluster)
	visit(&s.controlPlane)
	for _, deployment := range s.deployments.Items {
		visit(&deployment)
	}
	for _, set := range s.sets.Items {
		visit(&set)
	}
	for _, machine := range s.machines.Items {
		visit(&machine)
	}
}

func (c *Cluster) readState(ctx context.Context) (*state, error) {
	s := &state{}
	for object, suffix := range map[client.Object]string{&s.cluster: "", &s.labCluster: "", &s.controlPlane: "-cp"} {
		if err := c.lab.Client.Get(ctx, c.Key(suffix), object); err != nil {
			return nil, errors.Wrapf(err, "reading the objects of Cluster %s", c.Key(""))
		}
	}
	for _, list := range []client.ObjectList{&s.deployments, &s.sets, &s.machines, &s.labMachines} {
		if err := c.List(ctx, list); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (c *Cluster) readNodes(ctx context.Context) ([]corev1.Node, error) {
	nodes := &corev1.NodeList{}
	err := c.Workload.List(ctx, nodes)
	return nodes.Items, errors.Wrapf(err, "listing the Nodes of Cluster %s", c.Key(""))
}
