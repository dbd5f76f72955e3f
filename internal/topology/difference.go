package topology

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// difference is one field in which a part differs between two versions.
type difference struct {
	part
	field         string
	before, after *unstructured.Unstructured
}

func (d difference) same(other difference) bool {
	return d.part == other.part && d.field == other.field
}

func (d difference) isImage() bool { return d.role == machineTemplate && IsImage(d.field) }

// Differences returns the paths of the fields in which two objects' specs differ, sorted. A list is one field.
func Differences(a, b *unstructured.Unstructured) []string {
	return differences("spec", a.Object["spec"], b.Object["spec"])
}

func differences(path string, a, b any) []string {
	left, leftIsMap := a.(map[string]any)
	right, rightIsMap := b.(map[string]any)
	switch {
	case reflect.DeepEqual(a, b):
		return nil
	case !leftIsMap && (a != nil || !rightIsMap), !rightIsMap && b != nil:
		return []string{path}
	}
	names := slices.Concat(slices.Collect(maps.Keys(left)), slices.Collect(maps.Keys(right)))
	slices.Sort(names)
	var fields []string
	for _, name := range slices.Compact(names) {
		fields = append(fields, differences(path+"."+name, left[name], right[name])...)
	}
	if len(fields) == 0 {
		return []string{path} // An empty object against none.
	}
	return fields
}

// IsImage reports whether a field of an infrastructure machine template chooses the machine image. Cluster API's
// contract has no such notion, so this goes by the names that providers use: most have "image" in theirs, AWS has
// ami, vSphere template, and Proxmox templateID and templateSelector.
func IsImage(field string) bool {
	inSpec, found := strings.CutPrefix(field, "spec.template.spec.")
	name, _, _ := strings.Cut(inSpec, ".")
	return found && (strings.Contains(strings.ToLower(name), "image") || slices.Contains([]string{"ami", "template", "templateID", "templateSelector"}, name))
}
