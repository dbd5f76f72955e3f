package offline

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"reflect"
	"slices"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/bundle"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/preflight"
)

// maxWeight bounds the memory of what is kept, which is enough for several Clusters of the largest size.
const maxWeight = 96 << 20

// Objects holds what plans need of the objects of any number of Clusters.
type Objects struct {
	// kept are by type, in the order in which they were read.
	kept map[reflect.Type][]client.Object
	seen map[key]entry

	// machines counts them by Cluster, and weight estimates the memory of all that is kept.
	machines map[client.ObjectKey]int
	weight   int

	// live is true if they are from an API server, where a missing object is a fact and not a gap in the input.
	live bool
	// unread are the kinds and namespaces that the API server would not list, or that a bundle lacks.
	unread []string
}

type key struct{ kind, namespace, name string }

type entry struct {
	place string

	// digest tells a second copy from another state of the object.
	digest [sha256.Size]byte
}

func newObjects() *Objects {
	return &Objects{kept: map[reflect.Type][]client.Object{}, seen: map[key]entry{}, machines: map[client.ObjectKey]int{}}
}

// add keeps the object, given as JSON, if plans use its kind. place says where it was found.
func (o *Objects) add(meta metav1.TypeMeta, text []byte, place string) error {
	if meta.GroupVersionKind() == inplacev1.GroupVersion.WithKind(bundle.IndexKind) {
		return o.addIndex(text)
	}
	object, err := decodeObject(meta, text)
	if object == nil {
		return err
	}
	return o.keep(object, place)
}

func (o *Objects) keep(object client.Object, place string) error {
	trim(object)
	text, err := json.Marshal(object)
	if err != nil {
		return errors.Wrap(err, capi.ID(object))
	}
	e := entry{place: place, digest: sha256.Sum256(text)}

	id := key{object.GetObjectKind().GroupVersionKind().Kind, object.GetNamespace(), object.GetName()}
	if before, found := o.seen[id]; found {
		if before.digest != e.digest {
			return errors.Errorf("%s differs from its copy in %s. Leave one of the two out", capi.ID(object), before.place)
		}
		return nil
	}
	o.seen[id] = e
	o.kept[reflect.TypeOf(object)] = append(o.kept[reflect.TypeOf(object)], object)

	if id.kind == machineKind {
		cluster := client.ObjectKey{Namespace: id.namespace, Name: clusterOf(object)}
		if o.machines[cluster]++; o.machines[cluster] > preflight.MaxMachines {
			return tooManyMachines(cluster.Name)
		}
	}
	const perObject, perEntry, perValue = 1024, 512, 16
	return o.charge(perObject + len(text) + perEntry*countEntries(text) + perValue*countValues(text))
}

func (o *Objects) charge(weight int) error {
	if o.weight += weight; o.weight > maxWeight {
		return errors.Errorf("the input has more of Cluster API's objects than fit in %d MiB. Save only those of one Cluster", maxWeight>>20)
	}
	return nil
}

// clusterOf returns the name of the Cluster to which the object says that it belongs, or "".
func clusterOf(object client.Object) string {
	var named string
	switch object := object.(type) {
	case *clusterv1.Machine:
		named = object.Spec.ClusterName
	case *clusterv1.MachineSet:
		named = object.Spec.ClusterName
	case *clusterv1.MachineDeployment:
		named = object.Spec.ClusterName
	case *clusterv1.MachinePool:
		named = object.Spec.ClusterName
	}
	return cmp.Or(named, object.GetLabels()[clusterv1.ClusterNameLabel])
}

// all returns the objects of a type, by namespace and name. An object without a namespace is in any, as for kubectl,
// and an empty namespace stands for all. They must not be changed.
func all[T client.Object](o *Objects, namespace string) []T {
	var found []T
	for _, object := range o.kept[reflect.TypeFor[T]()] {
		if namespace == "" || cmp.Or(object.GetNamespace(), namespace) == namespace {
			found = append(found, object.(T))
		}
	}
	slices.SortFunc(found, func(a, b T) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return found
}

// named returns the object of that type and name, or nil.
func named[T client.Object](o *Objects, namespace, name string) (none T) {
	for _, object := range all[T](o, namespace) {
		if object.GetName() == name {
			return object
		}
	}
	return none
}
