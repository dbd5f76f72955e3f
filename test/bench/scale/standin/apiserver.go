//go:build bench

package standin

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// apiServer answers for one workload cluster. It has no admission, validation or authorization.
type apiServer struct {
	store   *store
	observe func(*http.Request)
}

// Target is what the path of a request to any API server names.
type Target struct{ Namespace, Resource, Name, Subresource string }

// TargetOf returns the zero Target for a path that names no resource.
func TargetOf(request *http.Request) Target {
	parts := strings.Split(request.URL.Path, "/")
	prefix := 3 // "", "api" and the version
	if len(parts) > 1 && parts[1] == "apis" {
		prefix++
	}
	parts = parts[min(prefix, len(parts)):]
	var t Target
	if len(parts) > 2 && parts[0] == "namespaces" {
		t.Namespace, parts = parts[1], parts[2:]
	}
	parts = append(parts, "", "", "")
	t.Resource, t.Name, t.Subresource = parts[0], parts[1], parts[2]
	return t
}

func (t Target) key() string { return t.Namespace + "/" + t.Name }

func (s apiServer) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	s.observe(request)
	t := TargetOf(request)
	k, known := kinds[t.Resource]
	switch {
	case request.URL.Path == "/", request.URL.Path == "/metrics": // The health probe, and no deprecated API in use.
	case discovery[request.URL.Path] != nil:
		sendJSON(w, http.StatusOK, discovery[request.URL.Path])
	case !known:
		refuse(w, errors.Errorf("the stand-in does not serve %s", request.URL.Path))
	case request.URL.Query().Get("watch") == "true":
		s.watch(w, request, t)
	default:
		if answer, err := s.answer(request, t, k); err != nil {
			refuse(w, err)
		} else {
			send(w, request, k, answer)
		}
	}
}

func (s apiServer) answer(request *http.Request, t Target, k kind) (runtime.Object, error) {
	if t.Name == "" && request.Method == http.MethodGet {
		return s.list(request, t, k)
	}
	stored := s.store.get(t.Resource, t.key())
	switch {
	case stored == nil && t.Name != "":
		return nil, apierrors.NewNotFound(schema.GroupResource{Resource: t.Resource}, t.Name)
	case request.Method == http.MethodGet:
		return stored, nil
	case t.Subresource == "eviction":
		s.store.remove(t.Resource, t.key())
		return stored, nil
	}
	sent, err := decode(request, stored, k)
	switch {
	case err != nil:
		return nil, err
	case s.store.put(t.Resource, sent):
		return sent, nil
	case stored == nil:
		return nil, apierrors.NewAlreadyExists(schema.GroupResource{Resource: t.Resource}, sent.GetName())
	default:
		return nil, apierrors.NewConflict(schema.GroupResource{Resource: t.Resource}, t.Name, errors.New("it has changed"))
	}
}

// decode returns the object as a write would have it.
func decode(request *http.Request, stored client.Object, k kind) (client.Object, error) {
	body, err := io.ReadAll(request.Body)
	if err == nil && request.Method == http.MethodPatch {
		// For the maps and scalars that the manager patches, this is the same as a JSON merge patch.
		before, _ := json.Marshal(stored) // A built-in type always encodes.
		body, err = strategicpatch.StrategicMergePatch(before, body, stored)
	}
	if err != nil {
		return nil, errors.WithStack(err)
	}
	object, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, &k.GroupVersionKind, nil)
	if err != nil {
		return nil, errors.WithStack(err)
	}
	return object.(client.Object), nil
}

func (s apiServer) list(request *http.Request, t Target, k kind) (runtime.Object, error) {
	list, err := scheme.Scheme.New(k.GroupVersion().WithKind(k.Kind + "List"))
	selected, invalid := selector(request, t)
	if err := cmp.Or(err, invalid); err != nil {
		return nil, err
	}
	objects, version := s.store.list(t.Resource, request.URL.Query().Get("continue"))
	list.(client.ObjectList).SetResourceVersion(strconv.Itoa(version))
	limit, _ := strconv.Atoi(request.URL.Query().Get("limit"))
	var items []runtime.Object
	for _, object := range objects {
		if limit > 0 && len(items) == limit {
			list.(client.ObjectList).SetContinue(keyOf(object))
			break
		}
		if selected(object) {
			items = append(items, object)
		}
	}
	return list, meta.SetList(list, items)
}

// watch sends only metadata, which is all that the manager watches.
func (s apiServer) watch(w http.ResponseWriter, request *http.Request, t Target) {
	selected, err := selector(request, t)
	if err != nil {
		refuse(w, err)
		return
	}
	version, _ := strconv.Atoi(request.URL.Query().Get("resourceVersion"))
	seconds, _ := strconv.Atoi(request.URL.Query().Get("timeoutSeconds"))
	timeout := time.After(cmp.Or(time.Duration(seconds)*time.Second, time.Hour))
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	for {
		changes, more := s.store.since(version)
		version += len(changes)
		for _, c := range changes {
			if c.resource == t.Resource && selected(c.object) {
				object := meta.AsPartialObjectMetadata(c.object)
				object.SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind("PartialObjectMetadata"))
				_ = json.NewEncoder(w).Encode(map[string]any{"type": c.what, "object": object}) // The client may be gone.
			}
		}
		w.(http.Flusher).Flush()
		select {
		case <-more:
		case <-timeout:
			return
		case <-request.Context().Done():
			return
		}
	}
}

func selector(request *http.Request, t Target) (func(client.Object) bool, error) {
	byLabel, err := labels.Parse(request.URL.Query().Get("labelSelector"))
	byField, invalid := fields.ParseSelector(request.URL.Query().Get("fieldSelector"))
	if err := cmp.Or(err, invalid); err != nil {
		return nil, errors.WithStack(err)
	}
	name, _ := byField.RequiresExactMatch(metav1.ObjectNameField)
	node, _ := byField.RequiresExactMatch("spec.nodeName")
	return func(object client.Object) bool {
		return (t.Namespace == "" || t.Namespace == object.GetNamespace()) && (name == "" || name == object.GetName()) &&
			(node == "" || node == object.(*corev1.Pod).Spec.NodeName) && byLabel.Matches(labels.Set(object.GetLabels()))
	}, nil
}

var asProtobuf = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)

// send answers in protobuf, as a real server does, so that the manager's cost of decoding is the real one.
func send(w http.ResponseWriter, request *http.Request, k kind, answer runtime.Object) {
	list, isList := answer.(client.ObjectList)
	if isList && strings.Contains(request.Header.Get("Accept"), "as=PartialObjectMetadataList") {
		// The manager wants only the resource version of these.
		empty := &metav1.PartialObjectMetadataList{ListMeta: metav1.ListMeta{ResourceVersion: list.GetResourceVersion()}}
		empty.SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind("PartialObjectMetadataList"))
		sendJSON(w, http.StatusOK, empty)
		return
	}
	if isList {
		k.Kind += "List"
	} else {
		answer = answer.DeepCopyObject()
	}
	answer.GetObjectKind().SetGroupVersionKind(k.GroupVersionKind)
	w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
	_ = asProtobuf.Encode(answer, w) // The client may be gone.
}

func refuse(w http.ResponseWriter, err error) {
	failure := apierrors.NewBadRequest(err.Error())
	errors.As(err, &failure)
	status := failure.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	sendJSON(w, int(status.Code), status)
}

func sendJSON(w http.ResponseWriter, code int, answer any) {
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(answer) // The client may be gone.
}
