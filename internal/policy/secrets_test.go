package policy

import (
	"reflect"
	"slices"
	"testing"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// It finds the fields by their type, so that a Secret which a policy comes to name is not left behind in a move.
func TestEverySecretThatAPolicyCanNameIsListed(t *testing.T) {
	var want []inplacev1.SecretName
	var fill func(value reflect.Value, path string)
	fill = func(value reflect.Value, path string) {
		switch kind := value.Kind(); {
		case !value.CanSet():
		case value.Type() == reflect.TypeFor[inplacev1.SecretName]():
			value.SetString(path)
			want = append(want, inplacev1.SecretName(path))
		case kind == reflect.Pointer:
			value.Set(reflect.New(value.Type().Elem()))
			fill(value.Elem(), path)
		case kind == reflect.Slice:
			value.Set(reflect.MakeSlice(value.Type(), 1, 1))
			fill(value.Index(0), path)
		case kind == reflect.Struct:
			for i := range value.NumField() {
				fill(value.Field(i), path+"."+value.Type().Field(i).Name)
			}
		}
	}
	spec := &inplacev1.UpgradePolicySpec{}
	if got := secretNames(spec); len(got) > 0 {
		t.Errorf("the defaults name %q", got)
	}
	fill(reflect.ValueOf(spec).Elem(), "spec")
	if got := secretNames(spec); len(want) == 0 || !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("got %q, want %q", got, want)
	}
}
