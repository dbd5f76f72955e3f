package crash

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// store is what one API server holds, with its rules for resource versions, generations, status and finalizers.
// controller-runtime's fake client keeps no generations, cannot be copied, and encodes every object that is read.
type store struct {
	// objects are replaced and never changed, so copies of a store can share them.
	objects  map[key]client.Object
	revision int
}

type key struct {
	kind string
	client.ObjectKey
}

func keyOf(object client.Object) key { return key{kindOf(object), client.ObjectKeyFromObject(object)} }

func kindOf(object interface{ GetObjectKind() schema.ObjectKind }) string {
	return strings.TrimSuffix(cmp.Or(object.GetObjectKind().GroupVersionKind().Kind, reflect.TypeOf(object).Elem().Name()), "List")
}

func (k key) resource() schema.GroupResource { return schema.GroupResource{Resource: k.kind} }

func newStore(objects ...client.Object) *store {
	s := &store{objects: map[key]client.Object{}}
	for _, object := range objects {
		s.add(object)
	}
	return s
}

func (s *store) clone() *store { return &store{objects: maps.Clone(s.objects), revision: s.revision} }

func (s *store) get(k key) (client.Object, error) {
	if object, found := s.objects[k]; found {
		return object, nil
	}
	return nil, apierrors.NewNotFound(k.resource(), k.Name)
}

func (s *store) list(kind string) []client.Object {
	var objects []client.Object
	for k, object := range s.objects {
		if k.kind == kind {
			objects = append(objects, object)
		}
	}
	slices.SortFunc(objects, func(a, b client.Object) int { return strings.Compare(a.GetName(), b.GetName()) })
	return objects
}

func (s *store) add(object client.Object) {
	object.SetUID(cmp.Or(object.GetUID(), types.UID(fmt.Sprint("uid-", s.revision))))
	object.SetCreationTimestamp(metav1.Now())
	object.SetGeneration(1)
	s.put(copyOf(object))
}

func (s *store) create(object client.Object) error {
	k := keyOf(object)
	if s.objects[k] != nil {
		return apierrors.NewAlreadyExists(k.resource(), k.Name)
	}
	s.add(object)
	assign(object, s.objects[k])
	return nil
}

// update writes either the object's status or all the rest of it.
func (s *store) update(object client.Object, status bool) error {
	k := keyOf(object)
	old, err := s.get(k)
	if err != nil {
		return err
	}
	if object.GetResourceVersion() != old.GetResourceVersion() {
		return apierrors.NewConflict(k.resource(), k.Name, errors.New("the object has been modified"))
	}

	next, statusFrom := copyOf(object), old
	if status {
		next, statusFrom = copyOf(old), copyOf(object)
	}
	if to := field(next, "Status"); to.IsValid() {
		to.Set(field(statusFrom, "Status"))
	}
	if spec := field(next, "Spec"); spec.IsValid() && !equality.Semantic.DeepEqual(spec.Interface(), field(old, "Spec").Interface()) {
		next.SetGeneration(old.GetGeneration() + 1)
	}
	if !equality.Semantic.DeepEqual(old, next) {
		s.put(next)
	}
	assign(object, next)
	return nil
}

// patched returns what a JSON merge patch would make of an object.
func (s *store) patched(k key, patch []byte) (client.Object, error) {
	old, err := s.get(k)
	if err != nil {
		return nil, err
	}
	var document, changes any
	must(json.Unmarshal(value(json.Marshal(old)), &document))
	must(json.Unmarshal(patch, &changes))
	next := reflect.New(reflect.TypeOf(old).Elem()).Interface().(client.Object)
	return next, json.Unmarshal(value(json.Marshal(merge(document, changes))), next)
}

func merge(document, patch any) any {
	changes, isObject := patch.(map[string]any)
	if !isObject {
		return patch
	}
	fields, isObject := document.(map[string]any)
	if !isObject {
		fields = map[string]any{}
	}
	for name, change := range changes {
		if fields[name] = merge(fields[name], change); change == nil {
			delete(fields, name)
		}
	}
	return fields
}

func (s *store) delete(k key, only *metav1.Preconditions) error {
	old, err := s.get(k)
	switch {
	case err != nil:
		return err
	case only != nil && ((only.UID != nil && *only.UID != old.GetUID()) || (only.ResourceVersion != nil && *only.ResourceVersion != old.GetResourceVersion())):
		return apierrors.NewConflict(k.resource(), k.Name, errors.New("a precondition has failed"))
	case old.GetDeletionTimestamp() == nil:
		next := copyOf(old)
		next.SetDeletionTimestamp(new(metav1.Now()))
		next.SetGeneration(old.GetGeneration() + 1)
		s.put(next)
	}
	return nil
}

func (s *store) put(object client.Object) {
	s.revision++
	object.SetResourceVersion(strconv.Itoa(s.revision))
	s.objects[keyOf(object)] = object
	if object.GetDeletionTimestamp() != nil && len(object.GetFinalizers()) == 0 {
		delete(s.objects, keyOf(object))
	}
}

// all returns the objects of a kind, by name. They are the store's own: change them with edit.
func all[T client.Object](s *store) []T {
	var objects []T
	for _, object := range s.list(reflect.TypeFor[T]().Elem().Name()) {
		objects = append(objects, object.(T))
	}
	return objects
}

// named returns the object of a kind with that name, or nil.
func named[T client.Object](s *store, name string) (none T) {
	for _, namespace := range []string{"", metav1.NamespaceDefault, metav1.NamespaceSystem} {
		if object, found := s.objects[key{reflect.TypeFor[T]().Elem().Name(), client.ObjectKey{Namespace: namespace, Name: name}}]; found {
			return object.(T)
		}
	}
	return none
}

// edit is a write by someone other than the manager.
func edit[T client.Object](s *store, object T, change func(T)) {
	for _, status := range []bool{false, true} {
		next := copyOf(s.objects[keyOf(object)]).(T)
		change(next)
		must(s.update(next, status))
	}
}

func copyOf(object client.Object) client.Object { return object.DeepCopyObject().(client.Object) }

func assign(to, from client.Object) {
	reflect.ValueOf(to).Elem().Set(reflect.ValueOf(copyOf(from)).Elem())
}

func field(object client.Object, name string) reflect.Value {
	return reflect.ValueOf(object).Elem().FieldByName(name)
}

// must and value are for errors that only a mistake in this package can cause.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

func value[T any](v T, err error) T {
	must(err)
	return v
}
