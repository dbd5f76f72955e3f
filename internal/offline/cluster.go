package offline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/preflight"
)

const howToSave = "Save the objects with `kubectl get clusters,clusterclasses,kubeadmcontrolplanes,machinedeployments,machinesets,machines,machinepools -o yaml`, " +
	"and add `kubectl get upgradepolicies,releasecatalogs -o yaml` from the Cluster's namespace and from " + managerNamespace

// chooseCluster returns a copy of the only Cluster that has the namespace and name, as far as they are given.
func (o *Objects) chooseCluster(namespace, name string) (*clusterv1.Cluster, error) {
	clusters := all[*clusterv1.Cluster](o, "")
	matches := slices.DeleteFunc(all[*clusterv1.Cluster](o, namespace), func(c *clusterv1.Cluster) bool { return name != "" && c.Name != name })
	wanted := "Cluster"
	if name != "" {
		wanted += "/" + name
	}
	if namespace != "" {
		wanted += " in namespace " + namespace
	}
	switch {
	case len(matches) > 1:
		return nil, errors.Errorf("there are %d Clusters: %s. Choose one by its name and namespace", len(matches), names(matches))
	case len(matches) == 1:
		cluster := matches[0].DeepCopy()
		cluster.Namespace = cmp.Or(cluster.Namespace, namespace)
		return cluster, nil
	case len(clusters) > 0:
		return nil, errors.Errorf("there is no %s, only %s. Correct the name or the namespace", wanted, names(clusters))
	case o.live:
		return nil, errors.Errorf("there is no %s. Correct the name or the namespace", wanted)
	case len(o.kept) == 0:
		return nil, errors.Errorf("the input has no Cluster: it is empty, or has only other kinds than Cluster API's. %s", howToSave)
	default:
		return nil, errors.Errorf("the input has no Cluster of %s. %s", clusterv1.GroupVersion.Group, howToSave)
	}
}

func names(clusters []*clusterv1.Cluster) string {
	const most = 10
	var names []string
	for _, cluster := range clusters[:min(len(clusters), most)] {
		names = append(names, strings.TrimPrefix(cluster.Namespace+"/"+cluster.Name, "/"))
	}
	if len(clusters) > most {
		names = append(names, fmt.Sprintf("and %d more", len(clusters)-most))
	}
	return strings.Join(names, ", ")
}

// snapshot gathers copies of the Cluster's objects.
func (o *Objects) snapshot(cluster *clusterv1.Cluster) (_ *capi.Snapshot, err error) {
	parts := capi.Parts{Cluster: cluster}
	var pools []*clusterv1.MachinePool
	err = cmp.Or(membersOf(o, cluster, &parts.Deployments), membersOf(o, cluster, &parts.Sets), membersOf(o, cluster, &parts.Machines), membersOf(o, cluster, &pools))
	if err != nil {
		return nil, err
	}
	// Those that leave out their namespace or Cluster were counted apart.
	if len(parts.Machines) > preflight.MaxMachines {
		return nil, tooManyMachines(cluster.Name)
	}
	for _, pool := range pools {
		parts.MachinePools = append(parts.MachinePools, *pool)
	}

	ref := &cluster.Spec.ControlPlaneRef
	if ref.Kind == controlPlaneKind && ref.APIGroup == "" {
		ref.APIGroup = controlplanev1.GroupVersion.Group
	}
	if capi.IsKubeadmControlPlane(*ref) {
		parts.ControlPlane = named[*controlplanev1.KubeadmControlPlane](o, cluster.Namespace, ref.Name).DeepCopy()
	}
	if o.live {
		return parts.Snapshot(), nil
	}
	return restore(parts)
}

// membersOf makes shallow copies, whose fields may be replaced but not written into.
func membersOf[T any, P pointerTo[T]](o *Objects, cluster *clusterv1.Cluster, members *[]P) error {
	alone := len(all[*clusterv1.Cluster](o, cluster.Namespace)) == 1
	seen := map[string]bool{}
	for _, object := range all[P](o, cluster.Namespace) {
		switch name := clusterOf(object); {
		case name == "" && !alone:
			return errors.Errorf("%s does not say to which of the Clusters it belongs. Give it a spec.clusterName", capi.ID(object))
		case name != "" && name != cluster.Name:
		case seen[object.GetName()]:
			return errors.Errorf("%s is there twice, with different namespaces or one without. Leave one out, or give every object its namespace", capi.ID(object))
		default:
			seen[object.GetName()] = true
			*members = append(*members, new(*object))
		}
	}
	return nil
}

// namespaceOf is where kubectl would put the object.
func namespaceOf(object client.Object) string {
	return cmp.Or(object.GetNamespace(), metav1.NamespaceDefault)
}
