package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

type schema = apiextensionsv1.JSONSchemaProps

// field is one row of a table.
type field struct {
	path, typeName, description string
	limits                      []string
}

// standardTypes are Kubernetes' own, each known by a property. They get a link in the place of their fields.
var standardTypes = []struct{ property, link string }{
	{"matchExpressions", "[label selector](https://kubernetes.io/docs/reference/kubernetes-api/common-definitions/label-selector/)"},
	{"lastTransitionTime", "[condition](https://pkg.go.dev/k8s.io/apimachinery/pkg/apis/meta/v1#Condition)"},
}

// fieldsOf returns the object's fields by name, each followed by its own.
func fieldsOf(prefix string, object schema) []field {
	if standardType(object) != "" {
		return nil
	}
	var fields []field
	for _, name := range slices.Sorted(maps.Keys(object.Properties)) {
		s := object.Properties[name]
		f := field{path: prefix + name, typeName: typeName(s), description: prose(s.Description), limits: limits(s)}
		if slices.Contains(object.Required, name) {
			f.typeName += ", **required**"
		}
		fields = append(fields, f)
		if each, isCollection := element(s); isCollection {
			fields = append(fields, fieldsOf(f.path+"[].", each)...)
		} else {
			fields = append(fields, fieldsOf(f.path+".", s)...)
		}
	}
	return fields
}

// element returns the schema of a list's items, or of a map's values.
func element(s schema) (schema, bool) {
	switch {
	case s.Items != nil && s.Items.Schema != nil:
		return *s.Items.Schema, true
	case s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil:
		return *s.AdditionalProperties.Schema, true
	default:
		return schema{}, false
	}
}

func standardType(s schema) string {
	for _, standard := range standardTypes {
		if _, has := s.Properties[standard.property]; has {
			return standard.link
		}
	}
	return ""
}

func typeName(s schema) string {
	switch each, isCollection := element(s); {
	case isCollection && s.Type == "array":
		return "list of " + typeName(each)
	case isCollection:
		return "map of " + typeName(each)
	case s.XIntOrString:
		return "integer or string"
	case s.Format == "date-time":
		return "time"
	default:
		return cmp.Or(standardType(s), s.Type)
	}
}

// limits leaves out patterns: they are no reading for people, and the API server quotes one when it refuses a value.
func limits(s schema) []string {
	if len(s.Enum) > 0 {
		var values []string
		for _, value := range s.Enum {
			values = append(values, "`"+strings.Trim(string(value.Raw), `"`)+"`")
		}
		return []string{"one of " + strings.Join(values, ", ")}
	}
	all := appendBound(nil, "at least %v", s.Minimum)
	all = appendBound(all, "at most %v", s.Maximum)
	all = appendBound(all, "at most %v characters", s.MaxLength)
	all = appendBound(all, "at most %v items", s.MaxItems)
	all = appendBound(all, "at most %v entries", s.MaxProperties)
	all = append(all, rules(s)...)
	if each, isCollection := element(s); isCollection {
		if own := limits(each); len(own) > 0 {
			all = append(all, "each: "+strings.Join(own, "; "))
		}
	}
	return all
}

func appendBound[T int64 | float64](all []string, format string, bound *T) []string {
	if bound == nil {
		return all
	}
	return append(all, fmt.Sprintf(format, *bound))
}

// rules returns what the API server answers when a validation rule is broken, which says what the rule is.
func rules(s schema) []string {
	var messages []string
	for _, rule := range s.XValidations {
		messages = append(messages, prose(cmp.Or(rule.Message, rule.Rule)))
	}
	return slices.Compact(messages)
}
