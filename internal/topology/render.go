package topology

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/go-logr/logr"
	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	"sigs.k8s.io/cluster-api/controllers/external"
	"sigs.k8s.io/cluster-api/exp/topology/desiredstate"
	"sigs.k8s.io/cluster-api/exp/topology/scope"
	"sigs.k8s.io/cluster-api/feature"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
)

// role is what an object that the class makes is for.
type role int

const (
	infrastructureCluster role = iota
	controlPlane
	bootstrapTemplate
	machineTemplate
)

// part is an object that the class makes for a pool, or for the Cluster.
type part struct {
	object string
	role   role
}

// rendering is all that the class makes.
type rendering map[part]*unstructured.Unstructured

func (r rendering) parts() []part {
	return slices.SortedFunc(maps.Keys(r), func(a, b part) int { return cmp.Or(cmp.Compare(a.object, b.object), cmp.Compare(a.role, b.role)) })
}

// variant is a Cluster as it might be.
type variant struct {
	patches []clusterv1.ClusterClassPatch
	version string

	// renamed has other names for infrastructure machine templates, by the pool's ID.
	renamed map[string]string

	// marked gives the Cluster labels and annotations of ours, which a patch can read as it can the version.
	marked bool
}

type renderer struct {
	client   client.Client
	snapshot *capi.Snapshot
	class    *clusterv1.ClusterClass
}

// allowExternalPatches sets the gate, in this process alone, without which Cluster API's code refuses them.
var allowExternalPatches = sync.OnceValue(func() error {
	return feature.MutableGates.SetFromMap(map[string]bool{string(feature.RuntimeSDK): true})
})

// render asks for the desired state of a Cluster that is at the version throughout. With no upgrade to carry
// out, Cluster API's code calls no lifecycle hook.
func (r *renderer) render(ctx context.Context, v variant) (rendering, error) {
	if err := allowExternalPatches(); err != nil {
		return nil, errors.WithStack(err)
	}
	s := scope.New(r.cluster(v))
	var err error
	if s.Blueprint, err = r.blueprint(ctx, s.Current.Cluster.Spec.Topology, v.patches); err != nil {
		return nil, err
	}
	pools, err := r.addPools(s.Current, v)
	if err != nil {
		return nil, err
	}

	// It uses the workload cluster for MachinePools only, and its caches for upgrades only.
	var noWorkload struct{ clustercache.ClusterCache }
	generator, err := desiredstate.NewGenerator(withoutMachines{client.NewDryRunClient(r.client)}, noWorkload, &extensions{client: r.client}, nil, nil)
	if err != nil {
		return nil, errors.WithStack(err)
	}
	desired, err := generator.Generate(ctrl.LoggerInto(ctx, logr.Discard()), s)
	if err != nil {
		return nil, errors.WithStack(err)
	}

	controlPlaneID := capi.ID(r.snapshot.ControlPlane)
	rendered := rendering{
		{capi.ID(r.snapshot.Cluster), infrastructureCluster}: desired.InfrastructureCluster,
		{controlPlaneID, controlPlane}:                       desired.ControlPlane.Object,
		{controlPlaneID, machineTemplate}:                    desired.ControlPlane.InfrastructureMachineTemplate,
	}
	for name, deployment := range desired.MachineDeployments {
		if id, exists := pools[name]; exists {
			rendered[part{id, bootstrapTemplate}], rendered[part{id, machineTemplate}] = deployment.BootstrapTemplate, deployment.InfrastructureMachineTemplate
		}
	}
	maps.DeleteFunc(rendered, func(_ part, object *unstructured.Unstructured) bool { return object == nil })
	return rendered, nil
}

func (r *renderer) cluster(v variant) *clusterv1.Cluster {
	cluster := r.snapshot.Cluster.DeepCopy()
	cluster.Spec.Topology.Version = v.version
	ours := func(key, _ string) bool { return strings.HasPrefix(key, inplacev1.GroupVersion.Group+"/") }
	maps.DeleteFunc(cluster.Labels, ours)
	maps.DeleteFunc(cluster.Annotations, ours)
	if v.marked {
		metav1.SetMetaDataLabel(&cluster.ObjectMeta, inplacev1.ReservedLabel, "true")
		metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, inplacev1.HoldVersionAnnotation, v.version)
	}
	return cluster
}

// addPools adds what Cluster API's code takes from the present pools, which is their versions and the names of
// their templates. It returns the IDs of the MachineDeployments by their names in the topology.
func (r *renderer) addPools(state *scope.ClusterState, v variant) (map[string]string, error) {
	kcp := r.snapshot.ControlPlane.DeepCopy()
	kcp.Spec.Version, kcp.Status = v.version, controlplanev1.KubeadmControlPlaneStatus{}
	ref := &kcp.Spec.MachineTemplate.Spec.InfrastructureRef
	ref.Name = cmp.Or(v.renamed[capi.ID(kcp)], ref.Name)
	kcp.SetGroupVersionKind(controlplanev1.GroupVersion.WithKind("KubeadmControlPlane"))
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(kcp)
	state.ControlPlane = &scope.ControlPlaneState{Object: &unstructured.Unstructured{Object: fields}}

	ids := map[string]string{}
	state.MachineDeployments = scope.MachineDeploymentsStateMap{}
	for _, pool := range r.snapshot.Pools {
		if pool.IsControlPlane() || !r.snapshot.InTopology(pool) {
			continue
		}
		deployment := pool.Deployment().DeepCopy()
		spec, name := &deployment.Spec.Template.Spec, deployment.Labels[clusterv1.ClusterTopologyMachineDeploymentNameLabel]
		spec.Version, spec.InfrastructureRef.Name = v.version, cmp.Or(v.renamed[pool.ID], spec.InfrastructureRef.Name)
		ids[name], state.MachineDeployments[name] = pool.ID, &scope.MachineDeploymentState{
			Object: deployment, BootstrapTemplate: &unstructured.Unstructured{}, InfrastructureMachineTemplate: &unstructured.Unstructured{},
		}
	}
	return ids, errors.WithStack(err)
}

// blueprint reads the class's templates.
func (r *renderer) blueprint(ctx context.Context, topology clusterv1.Topology, patches []clusterv1.ClusterClassPatch) (*scope.ClusterBlueprint, error) {
	var failure error
	read := func(ref clusterv1.ClusterClassTemplateReference) (template *unstructured.Unstructured) {
		if failure == nil && ref.IsDefined() {
			template, failure = external.Get(ctx, r.client, ref.ToObjectReference(r.class.Namespace))
		}
		return template
	}
	class := r.class.DeepCopy()
	class.Spec.Patches = patches
	blueprint := &scope.ClusterBlueprint{
		Topology: topology, ClusterClass: class,
		InfrastructureClusterTemplate: read(class.Spec.Infrastructure.TemplateRef),
		ControlPlane: &scope.ControlPlaneBlueprint{
			Template:                      read(class.Spec.ControlPlane.TemplateRef),
			InfrastructureMachineTemplate: read(class.Spec.ControlPlane.MachineInfrastructure.TemplateRef),
		},
		MachineDeployments: map[string]*scope.MachineDeploymentBlueprint{},
	}
	for _, workers := range class.Spec.Workers.MachineDeployments {
		blueprint.MachineDeployments[workers.Class] = &scope.MachineDeploymentBlueprint{
			Metadata: workers.Metadata, BootstrapTemplate: read(workers.Bootstrap.TemplateRef), InfrastructureMachineTemplate: read(workers.Infrastructure.TemplateRef),
		}
	}
	return blueprint, errors.WithStack(failure)
}

// withoutMachines spares the lists with which Cluster API's code finds out which pools are still upgrading.
type withoutMachines struct{ client.Client }

func (c withoutMachines) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	if _, isMachines := list.(*clusterv1.MachineList); isMachines {
		return nil
	}
	return c.Client.List(ctx, list, options...)
}
