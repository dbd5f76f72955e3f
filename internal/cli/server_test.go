package cli_test

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// served are the kinds of a management cluster, by group and version.
var served = map[string][]string{
	"inplace.cluster.x-k8s.io/v1alpha1":       {"ClusterUpgrade", "MachineUpgrade", "HookRun", "PinnedPolicy", "UpgradePolicy", "ReleaseCatalog"},
	"cluster.x-k8s.io/v1beta2":                {"Cluster", "Machine", "MachineSet", "MachineDeployment", "MachinePool", "MachineHealthCheck"},
	"bootstrap.cluster.x-k8s.io/v1beta2":      {"KubeadmConfig"},
	"controlplane.cluster.x-k8s.io/v1beta2":   {"KubeadmControlPlane"},
	"infrastructure.cluster.x-k8s.io/v1beta1": {"Metal3Cluster"},
}

func resourceOf(kind string) string {
	return strings.ToLower(strings.Replace(kind, "Policy", "Policie", 1)) + "s"
}

type object = *unstructured.Unstructured

type change struct {
	Type   string `json:"type"`
	Object object `json:"object"`
}

// apiServer has as much of an API server as the plugin uses, with watches that a test can break.
type apiServer struct {
	mutex   sync.Mutex
	objects map[string]object
	// changes has one for each resource version, and changed is closed at the next.
	changes []change
	changed chan struct{}
	// forgotten is the last resource version from which no watch can resume.
	forgotten int

	// refusals answer requests, by method and resource, as in "POST clusterupgrades".
	refusals map[string]*apierrors.StatusError
	// writes are the requests other than GET, and watches counts those that have begun.
	writes  []string
	watches int

	// rival is written just before the next patch.
	rival object

	// manager is called with each object that is created, in the background.
	manager func(object)
}

func newAPIServer() *apiServer {
	return &apiServer{objects: map[string]object{}, changed: make(chan struct{}), refusals: map[string]*apierrors.StatusError{}}
}

func (s *apiServer) locked(do func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	do()
	close(s.changed)
	s.changed = make(chan struct{})
}

func keyOf(o object) string { return path.Join(resourceOf(o.GetKind()), o.GetNamespace(), o.GetName()) }

// record needs the lock.
func (s *apiServer) record(what string, o object) object {
	o = o.DeepCopy()
	o.SetResourceVersion(strconv.Itoa(len(s.changes) + 1))
	if s.objects[keyOf(o)] = o; what == "DELETED" {
		delete(s.objects, keyOf(o))
	}
	s.changes = append(s.changes, change{what, o})
	return o
}

func (s *apiServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	parts := strings.Split(strings.Trim(r.URL.Path, "/"), "/")
	if parts[0] == "api" && len(parts) > 2 {
		parts = slices.Insert(parts, 1, "") // The core group has no name.
	}
	if len(parts) <= 3 {
		_ = json.NewEncoder(w).Encode(discovery(parts))
		return
	}
	q := query{Request: r, apiVersion: path.Join(parts[1:3]...)}
	if parts = parts[3:]; parts[0] == "namespaces" {
		q.namespace, parts = parts[1], parts[2:]
	}
	q.resource, q.name = parts[0], path.Join(parts[1:]...)

	var answer any
	s.locked(func() { answer = s.answer(q) })
	switch answer := answer.(type) {
	case *apierrors.StatusError:
		status := answer.Status()
		status.Kind, status.APIVersion = "Status", "v1"
		w.WriteHeader(int(status.Code))
		_ = json.NewEncoder(w).Encode(status)
	case nil:
		s.watch(w, q)
	default:
		_ = json.NewEncoder(w).Encode(answer)
	}
}

func discovery(parts []string) any {
	if len(parts) == 3 {
		list := metav1.APIResourceList{GroupVersion: path.Join(parts[1:]...)}
		for _, kind := range served[list.GroupVersion] {
			list.APIResources = append(list.APIResources, metav1.APIResource{Name: resourceOf(kind), Kind: kind, Namespaced: true})
		}
		return list
	}
	var list metav1.APIGroupList
	for name := range served {
		list.Groups = append(list.Groups, metav1.APIGroup{Name: path.Dir(name), Versions: []metav1.GroupVersionForDiscovery{{GroupVersion: name, Version: path.Base(name)}}})
	}
	return list
}

type query struct {
	*http.Request
	apiVersion, namespace, resource, name string
}

func (q query) matches(o object) bool {
	byLabel, _ := labels.Parse(q.URL.Query().Get("labelSelector"))
	byField := fields.ParseSelectorOrDie(q.URL.Query().Get("fieldSelector"))
	return resourceOf(o.GetKind()) == q.resource && (q.namespace == "" || q.namespace == o.GetNamespace()) &&
		byLabel.Matches(labels.Set(o.GetLabels())) && byField.Matches(fields.Set{"metadata.name": o.GetName()})
}

// present gives a client that asks for metadata the kind that it expects.
func (q query) present(o map[string]any, suffix string) map[string]any {
	if o = maps.Clone(o); strings.Contains(q.Header.Get("Accept"), "PartialObjectMetadata") {
		o["apiVersion"], o["kind"] = "meta.k8s.io/v1", "PartialObjectMetadata"+suffix
	}
	return o
}

// answer returns nil for a watch.
func (s *apiServer) answer(q query) any {
	if refusal := s.refusals[q.Method+" "+q.resource]; refusal != nil {
		return refusal
	}
	var body map[string]any
	if text, _ := io.ReadAll(q.Body); q.Method != http.MethodGet {
		_ = json.Unmarshal(text, &body)
		written := body["spec"]
		if q.Method == http.MethodPatch {
			written = body
		}
		shown, _ := json.Marshal(written)
		s.writes = append(s.writes, strings.TrimSuffix(fmt.Sprintf("%s %s %s", q.Method, path.Join(q.resource, q.name), shown), " null"))
	}
	switch existing := s.objects[path.Join(q.resource, q.namespace, q.name)]; {
	case q.URL.Query().Has("watch"):
		s.watches++
		return nil
	case q.Method == http.MethodPost:
		return s.create(q, &unstructured.Unstructured{Object: body})
	case q.name == "":
		return s.list(q)
	case existing == nil:
		return apierrors.NewNotFound(schema.GroupResource{Resource: q.resource}, q.name)
	case q.Method == http.MethodDelete:
		return s.record("DELETED", existing)
	case q.Method == http.MethodPatch && s.conflicts(existing, body):
		return apierrors.NewConflict(schema.GroupResource{Resource: q.resource}, q.name, fmt.Errorf("the object has been modified"))
	case q.Method == http.MethodPatch:
		return q.present(s.record("MODIFIED", &unstructured.Unstructured{Object: merge(existing.DeepCopy().Object, body)}).Object, "")
	default:
		return q.present(existing.Object, "")
	}
}

func (s *apiServer) conflicts(existing object, patch map[string]any) bool {
	if s.rival != nil {
		existing, s.rival = s.record("MODIFIED", s.rival), nil
	}
	read := (&unstructured.Unstructured{Object: patch}).GetResourceVersion()
	return read != "" && read != existing.GetResourceVersion()
}

func (s *apiServer) create(q query, o object) any {
	if q.URL.Query().Get("fieldValidation") != metav1.FieldValidationStrict {
		return apierrors.NewBadRequest("an older CRD would have dropped fields of this request")
	}
	if o.GetName() == "" {
		o.SetName(o.GetGenerateName() + "x7k2p")
	}
	o.SetUID(types.UID(o.GetName()))
	o.SetCreationTimestamp(metav1.NewTime(now))
	created := s.record("ADDED", o)
	if s.manager != nil {
		go s.manager(created)
	}
	return created
}

func (s *apiServer) list(q query) any {
	items := []any{}
	for _, key := range slices.Sorted(maps.Keys(s.objects)) {
		if q.matches(s.objects[key]) {
			items = append(items, q.present(s.objects[key].Object, ""))
		}
	}
	kind := served[q.apiVersion][slices.IndexFunc(served[q.apiVersion], func(kind string) bool { return resourceOf(kind) == q.resource })]
	return q.present(map[string]any{
		"apiVersion": q.apiVersion, "kind": kind + "List", "metadata": map[string]any{"resourceVersion": strconv.Itoa(len(s.changes))}, "items": items,
	}, "List")
}

func merge(into, patch map[string]any) map[string]any {
	for key, value := range patch {
		present, isMap := into[key].(map[string]any)
		if nested, _ := value.(map[string]any); isMap && nested != nil {
			merge(present, nested)
		} else if into[key] = value; value == nil {
			delete(into, key)
		}
	}
	return into
}

func (s *apiServer) watch(w http.ResponseWriter, q query) {
	seen, _ := strconv.Atoi(q.URL.Query().Get("resourceVersion"))
	for encoder := json.NewEncoder(w); ; {
		s.mutex.Lock()
		changes, changed, forgotten := s.changes[seen:], s.changed, s.forgotten
		s.mutex.Unlock()
		if seen < forgotten {
			status := apierrors.NewResourceExpired("too old resource version").Status()
			status.Kind, status.APIVersion = "Status", "v1"
			_ = encoder.Encode(map[string]any{"type": "ERROR", "object": status})
			return
		}
		for _, c := range changes {
			if seen++; q.matches(c.Object) {
				_ = encoder.Encode(c)
			}
		}
		w.(http.Flusher).Flush()
		select {
		case <-changed:
		case <-q.Context().Done():
			return
		}
	}
}
