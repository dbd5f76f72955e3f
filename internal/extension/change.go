package extension

import (
	"cmp"
	"maps"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	runtimehooksv1 "sigs.k8s.io/cluster-api/api/runtime/hooks/v1alpha1"
	"sigs.k8s.io/cluster-api/controlplane/kubeadm/pkg/desiredstate"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// change is what Cluster API wants to do to a Machine, or to those of a MachineSet.
type change struct{ current, desired shape }

// shape has the specs that make a machine. For a MachineSet they are those in its templates.
type shape struct {
	machine                   clusterv1.MachineSpec
	infrastructure, bootstrap map[string]any

	// version is zero if none is declared.
	version version.Version

	// gates are kubeadm's feature gates in bootstrap.
	gates map[string]bool
}

func machineChange(request *runtimehooksv1.CanUpdateMachineRequest) (change, error) {
	read := func(field string, o runtimehooksv1.CanUpdateMachineRequestObjects) (shape, error) {
		return readShape(field, o.Machine.Spec, o.InfrastructureMachine, o.BootstrapConfig, "spec")
	}
	current, currentErr := read("current", request.Current)
	desired, desiredErr := read("desired", request.Desired)
	return change{current, desired}, cmp.Or(currentErr, desiredErr)
}

func machineSetChange(request *runtimehooksv1.CanUpdateMachineSetRequest) (change, error) {
	read := func(field string, o runtimehooksv1.CanUpdateMachineSetRequestObjects) (shape, error) {
		return readShape(field, o.MachineSet.Spec.Template.Spec, o.InfrastructureMachineTemplate, o.BootstrapConfigTemplate, "spec", "template", "spec")
	}
	current, currentErr := read("current", request.Current)
	desired, desiredErr := read("desired", request.Desired)
	return change{current, desired}, cmp.Or(currentErr, desiredErr)
}

// readShape keeps the providers' specs untyped, so that a field which is newer than this manager still counts.
func readShape(field string, machine clusterv1.MachineSpec, infrastructure, bootstrap runtime.RawExtension, path ...string) (s shape, err error) {
	s.machine = machine
	if len(infrastructure.Raw) == 0 {
		return s, malformed(field, errors.New("it has no infrastructure object"))
	}
	if s.infrastructure, err = specIn(infrastructure, path); err != nil {
		return s, malformed(field, errors.Wrap(err, "its infrastructure object cannot be read"))
	}
	if s.bootstrap, err = specIn(bootstrap, path); err == nil {
		s.gates, err = gatesIn(s.bootstrap)
	}
	if err != nil {
		return s, malformed(field, errors.Wrap(err, "its bootstrap object cannot be read"))
	}
	if machine.Version != "" {
		if s.version, err = version.Parse(machine.Version); err != nil {
			return s, malformed(field, err)
		}
	}
	return s, nil
}

func specIn(raw runtime.RawExtension, path []string) (map[string]any, error) {
	if len(raw.Raw) == 0 {
		return nil, nil
	}
	var object map[string]any
	if err := json.Unmarshal(raw.Raw, &object); err != nil {
		return nil, err
	}
	// Cluster API sends null for an object without a spec.
	value, _, err := unstructured.NestedFieldNoCopy(object, path...)
	spec, isObject := value.(map[string]any)
	if value != nil && !isObject {
		return nil, errors.New("its spec is not an object")
	}
	return spec, err
}

const clusterConfiguration, featureGates = "clusterConfiguration", "featureGates"

func gatesIn(bootstrap map[string]any) (map[string]bool, error) {
	listed, _, err := unstructured.NestedMap(bootstrap, clusterConfiguration, featureGates)
	gates := map[string]bool{}
	for name, value := range listed {
		enabled, isBool := value.(bool)
		if !isBool {
			return nil, errors.Errorf("the feature gate %q is neither true nor false", name)
		}
		gates[name] = enabled
	}
	return gates, err
}

// objection says what makes the change more than one of version, or is "".
func (c change) objection(controlPlane bool) string {
	current, desired := c.current, c.desired
	bootstrap := desired.machine.Bootstrap.ConfigRef
	switch {
	case desired.version.IsZero() || desired.version.Equal(current.version):
		return "it is given no new version"
	case bootstrap.IsDefined() && bootstrap.Kind != "KubeadmConfig" && bootstrap.Kind != "KubeadmConfigTemplate":
		return "it is not bootstrapped by kubeadm"
	case current.machine.FailureDomain != desired.machine.FailureDomain:
		return "its failure domain changes too"
	case !equality.Semantic.DeepEqual(current.infrastructure, desired.infrastructure):
		return "its infrastructure changes too"
	case !equality.Semantic.DeepEqual(withoutGates(current.bootstrap), withoutGates(desired.bootstrap)):
		return "its kubeadm configuration changes too"
	case !maps.Equal(current.gates, desired.gates) && (!controlPlane || !c.gatesFollowVersion()):
		return "its kubeadm feature gates change too"
	default:
		return ""
	}
}

func withoutGates(bootstrap map[string]any) map[string]any {
	rest := runtime.DeepCopyJSON(bootstrap)
	unstructured.RemoveNestedField(rest, clusterConfiguration, featureGates)
	if left, _ := rest[clusterConfiguration].(map[string]any); len(left) == 0 {
		delete(rest, clusterConfiguration)
	}
	return rest
}

// gatesFollowVersion reports whether the gates differ only by what KCP adds for one of the two versions.
func (c change) gatesFollowVersion() bool {
	withDefaults := func(gates map[string]bool, v version.Version) map[string]bool {
		spec := &bootstrapv1.KubeadmConfigSpec{ClusterConfiguration: bootstrapv1.ClusterConfiguration{FeatureGates: maps.Clone(gates)}}
		desiredstate.DefaultFeatureGates(spec, capi.Semver(v))
		return spec.ClusterConfiguration.FeatureGates
	}
	from, to := c.current.version, c.desired.version
	return !from.IsZero() && !maps.Equal(withDefaults(nil, from), withDefaults(nil, to)) &&
		maps.Equal(withDefaults(c.current.gates, to), withDefaults(c.desired.gates, from))
}

// versionPatch sets the version in the Machine's spec that the path leads to.
func (c change) versionPatch(path ...string) (runtimehooksv1.Patch, error) {
	patch := map[string]any{}
	if err := unstructured.SetNestedField(patch, c.desired.machine.Version, append(path, "version")...); err != nil {
		return runtimehooksv1.Patch{}, err
	}
	data, err := json.Marshal(patch)
	return runtimehooksv1.Patch{PatchType: runtimehooksv1.JSONMergePatchType, Patch: data}, err
}

// gatesPatch is for the KubeadmConfig of a change without an objection, where nothing else differs.
func (c change) gatesPatch() (runtimehooksv1.Patch, error) {
	if maps.Equal(c.current.gates, c.desired.gates) {
		return runtimehooksv1.Patch{}, nil
	}
	config := func(s shape) client.Object {
		return &unstructured.Unstructured{Object: map[string]any{"spec": s.bootstrap}}
	}
	data, err := client.MergeFrom(config(c.current)).Data(config(c.desired))
	return runtimehooksv1.Patch{PatchType: runtimehooksv1.JSONMergePatchType, Patch: data}, err
}
