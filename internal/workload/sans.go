package workload

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ChangeSANs adds names to those that kubeadm gives the API server of a machine that joins, and removes others.
func (w *Cluster) ChangeSANs(ctx context.Context, add, remove []string, basis client.Object) error {
	if len(add)+len(remove) == 0 {
		return nil
	}
	return w.editKubeadmConfig(ctx, basis, func(fields map[string]any) {
		before, _, _ := unstructured.NestedStringSlice(fields, "apiServer", "certSANs")
		after := slices.DeleteFunc(slices.Clone(before), func(name string) bool { return slices.Contains(remove, name) })
		for _, name := range add {
			if !slices.Contains(after, name) {
				after = append(after, name)
			}
		}
		if slices.Equal(before, after) {
			return
		}
		apiServer := map[string]any{}
		if existing, ok := fields["apiServer"].(map[string]any); ok {
			maps.Copy(apiServer, existing)
		}
		if apiServer["certSANs"] = after; len(after) == 0 {
			delete(apiServer, "certSANs")
		}
		fields["apiServer"] = apiServer
	})
}
