package offline

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubejson "k8s.io/apimachinery/pkg/util/json"
)

// maxListDepth allows for lists of lists, which come of joining files with jq or yq.
const maxListDepth = 4

var (
	errNoObject = errors.New("this is no Kubernetes object. Save the objects with -o yaml or -o json")

	// plainList stands for what a bare array lacks.
	plainList = []byte(`{"kind":"List"}`)
)

// header is what any JSON object says of itself. Its fields may be of any type in a file that is no manifest.
type header struct {
	APIVersion any             `json:"apiVersion"`
	Kind       any             `json:"kind"`
	Items      json.RawMessage `json:"items"`
}

func readHeader(object []byte) (_ metav1.TypeMeta, items []byte, _ error) {
	var h header
	err := kubejson.Unmarshal(object, &h)
	apiVersion, _ := h.APIVersion.(string)
	kind, _ := h.Kind.(string)
	if !bytes.HasPrefix(h.Items, []byte("[")) {
		h.Items = nil
	}
	return metav1.TypeMeta{APIVersion: strings.TrimSpace(apiVersion), Kind: strings.TrimSpace(kind)}, h.Items, errors.WithStack(err)
}

// list takes a list's items one by one. Its own kind is known only at its end, where kubectl prints it.
type list struct {
	*reader
	depth int

	// kindless are the items that leave their kind to a typed list, such as a MachineList.
	kindless [][]byte
	// relevant is true once an item was of a kind that plans use.
	relevant bool
}

func (r *reader) newList() *list { return &list{reader: r} }

// addDocument takes an object, a list or an array, as JSON.
func (r *reader) addDocument(document []byte, place string) error {
	if document[0] != '{' && document[0] != '[' && string(document) != "null" {
		return errNoObject
	}
	l := r.newList()
	if err := l.add(document, place); err != nil {
		return err
	}
	return l.end(plainList, place)
}

func (l *list) add(item []byte, place string) error {
	if item[0] == '[' {
		return l.addInner(plainList, item, place)
	} else if item[0] != '{' {
		return nil
	}
	switch meta, items, err := readHeader(item); {
	case err != nil:
		return err
	case items != nil:
		return l.addInner(item, items, place)
	case meta.Kind == "":
		l.kindless = append(l.kindless, item)
		return l.objects.charge(len(item))
	default:
		l.relevant = l.relevant || kindNamed(meta.Kind) != nil
		return l.objects.add(meta, item, place)
	}
}

func (l *list) addInner(object, items []byte, place string) error {
	if l.depth == maxListDepth {
		return errors.Errorf("lists are nested more than %d deep. Save the objects as one List", maxListDepth)
	}
	inner := &list{reader: l.reader, depth: l.depth + 1}
	if err := inner.addEach(items, place); err != nil {
		return err
	}
	return inner.end(object, place)
}

// addAll adds the items that the list's own object still has.
func (l *list) addAll(object []byte, place string) error {
	_, items, err := readHeader(object)
	if items == nil {
		return err
	}
	return l.addEach(items, place)
}

func (l *list) addEach(array []byte, place string) error {
	var items []json.RawMessage
	if err := json.Unmarshal(array, &items); err != nil {
		return errors.WithStack(err)
	}
	for _, item := range items {
		if err := l.admit(nil); err != nil {
			return err
		}
		if err := l.add(item, place); err != nil {
			return err
		}
	}
	return nil
}

// end takes the list's own object, with or without its items.
func (l *list) end(object []byte, place string) error {
	meta, _, err := readHeader(object)
	if err != nil {
		return err
	}
	if l.relevant && !strings.HasSuffix(meta.Kind, "List") {
		return errors.New(`the list lacks its "kind: List", which kubectl writes last, so it may be cut short. Save it again`)
	}
	meta.Kind = strings.TrimSuffix(meta.Kind, "List")
	for i, item := range l.kindless {
		l.kindless[i], l.objects.weight = nil, l.objects.weight-len(item)
		own, _, _ := readHeader(item)
		if meta.Kind == "" && strings.Contains(own.APIVersion, "cluster.x-k8s.io/") {
			return errors.Errorf("an object of %.100q has no kind. Add it, or save the objects again", own.APIVersion)
		}
		if err := l.objects.add(meta, item, place); err != nil {
			return err
		}
	}
	return nil
}
