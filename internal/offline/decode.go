package offline

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// maxEntries bounds the memory of one object, in which an empty entry of a list takes hundreds of bytes.
const maxEntries = 20_000

var (
	entryPattern = regexp.MustCompile(`[\[,]\s*(\{|null)`)
	kindPattern  = regexp.MustCompile(`^[A-Za-z0-9]*$`)

	// looseTime is a time as the YAML libraries of Python and Ruby write it back.
	looseTime = regexp.MustCompile(`"(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:[\d.]+) ?(?:(Z)|([-+]\d\d):?(\d\d))"`)

	wrongType = regexp.MustCompile(`^json: cannot unmarshal (.+) into Go struct field (\S+) of type (\S+)$`)
	goName    = regexp.MustCompile(`^([A-Z]\w*)?\.`)
)

// decodeObject returns the object in Cluster API's present version, or nil if plans do not use its kind.
func decodeObject(meta metav1.TypeMeta, text []byte) (client.Object, error) {
	k := kindNamed(meta.Kind)
	group, version, _ := strings.Cut(meta.APIVersion, "/")
	switch {
	// Passing over a mistyped object would give the plan of another cluster.
	case k == nil && slices.ContainsFunc(kinds, func(k kind) bool { return k.Group == group }) && mayBeMeantForAPlan(meta.Kind):
		return nil, errors.Errorf("%+.100q is no kind of %s. Correct its spelling", meta.Kind, group)
	case k == nil:
		return nil, nil
	case meta.APIVersion == "":
		return nil, errors.Errorf("a %s has no apiVersion. Add %s", k.Kind, k.GroupVersion())
	case !strings.EqualFold(group, k.Group):
		return nil, nil
	}
	decode := k.decode
	if version == olderVersion && k.decodeOlder != nil {
		decode = k.decodeOlder
	} else if version != k.Version {
		return nil, errors.Errorf("a %s has the apiVersion %+.100q, which cannot be read. Save it as %s", k.Kind, meta.APIVersion, k.GroupVersion())
	}

	if len(text) > 2*maxEntries && countEntries(text) > maxEntries {
		return nil, errors.Errorf("a %s has more than %d entries in its lists, which no real one does. Save the objects again", k.Kind, maxEntries)
	}
	object, err := decode(text)
	if err != nil {
		object, err = decode(looseTime.ReplaceAllFunc(text, strictTime))
	}
	if err != nil {
		return nil, explainObject(k.Kind, text, err)
	} else if object.GetName() == "" {
		return nil, errors.Errorf("a %s has no metadata.name. Add it, or save the objects again", k.Kind)
	}
	object.GetObjectKind().SetGroupVersionKind(k.GroupVersionKind)
	return object, nil
}

// countEntries estimates how many objects the arrays in a piece of JSON hold.
func countEntries(text []byte) int { return len(entryPattern.FindAllIndex(text, maxEntries+1)) }

// mayBeMeantForAPlan is true of a kind that plans use, in any case, and of what cannot be a kind.
func mayBeMeantForAPlan(name string) bool {
	return !kindPattern.MatchString(name) || slices.ContainsFunc(kinds, func(k kind) bool { return strings.EqualFold(k.Kind, name) })
}

func strictTime(loose []byte) []byte {
	if strings.HasSuffix(string(loose), `Z"`) {
		return looseTime.ReplaceAll(loose, []byte(`"${1}T${2}Z"`))
	}
	return looseTime.ReplaceAll(loose, []byte(`"${1}T${2}${4}:${5}"`))
}

// explainObject names the object and the field as the file has them.
func explainObject(kind string, text []byte, err error) error {
	var object struct {
		Metadata struct {
			Name string `json:"name"`
		} `json:"metadata"`
	}
	_ = kubejson.Unmarshal(text, &object) // Its name may be what is wrong.
	cause := err.Error()
	if match := wrongType.FindStringSubmatch(cause); match != nil {
		cause = "its " + goName.ReplaceAllString(match[2], "") + " is given as " + match[1] + ", and must be of the type " + match[3]
	}
	return errors.Errorf("%s/%.253s is not valid: %.300s. Correct it", kind, object.Metadata.Name, cause)
}
