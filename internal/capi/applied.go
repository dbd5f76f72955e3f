package capi

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cluster-api/core/reconcilers/topology/cluster/structuredmerge"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// argoCD is the field manager of Argo CD, which by default applies on the client's side.
const argoCD = "argocd-controller"

// Appliers returns the field managers, such as Flux's, that apply the field and so would put it back.
func Appliers(object client.Object, path ...string) []string {
	var managers []string
	for _, entry := range object.GetManagedFields() {
		applies := entry.Operation == metav1.ManagedFieldsOperationApply || entry.Manager == argoCD
		if applies && entry.FieldsV1 != nil && owns(entry.FieldsV1.GetRawBytes(), path) {
			managers = append(managers, entry.Manager)
		}
	}
	return managers
}

func owns(fields json.RawMessage, path []string) bool {
	if len(path) == 0 {
		return fields != nil
	}
	var children map[string]json.RawMessage
	return json.Unmarshal(fields, &children) == nil && owns(children["f:"+path[0]], path[1:])
}

// Declaration is a field in which an object declares a version.
type Declaration struct {
	// Object is Kind/name.
	Object string
	Path   []string

	// Appliers are the field managers that apply it, other than Cluster API's own.
	Appliers []string
}

// Declaration returns where the pool's version comes from: its own template, or the Cluster's topology.
func (s *Snapshot) Declaration(pool *Pool) Declaration {
	object, path := pool.owner(), []string{"spec", "template", "spec", "version"}
	switch {
	case object == nil:
		return Declaration{}
	case s.InTopology(pool):
		object, path = s.Cluster, []string{"spec", "topology", "version"}
	case pool.IsControlPlane():
		path = []string{"spec", "version"}
	}
	return Declaration{Object: ID(object), Path: path, Appliers: slices.DeleteFunc(Appliers(object, path...), func(manager string) bool {
		return manager == structuredmerge.TopologyManagerName
	})}
}
