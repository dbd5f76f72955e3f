// Package savedstatus keeps a copy of an upgrade's status in an annotation, and restores the status from it after
// clusterctl move has dropped that. It changes objects only in memory.
package savedstatus

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
)

// format changes whenever an older manager would misread the copy.
const format = 1

// envelope is the annotation's content.
type envelope[S any] struct {
	Format int `json:"format"`

	// Of is the object's name. An object that someone has made from another's YAML does not inherit its end.
	Of string `json:"of"`

	Status S `json:"status"`
}

// On reports whether the object has a copy.
func On(object client.Object) bool {
	_, found := object.GetAnnotations()[inplacev1.SavedStatusAnnotation]
	return found
}

// Drop removes the copy.
func Drop(object client.Object) { delete(object.GetAnnotations(), inplacev1.SavedStatusAnnotation) }

// save stores status, which shed makes smaller until it fits the limit or nothing more can go.
func save[S any](object client.Object, status *S, limit int, shed func() bool) {
	for {
		text, _ := json.Marshal(envelope[*S]{Format: format, Of: object.GetName(), Status: status}) // It came as JSON.
		if len(text) <= limit || !shed() {
			annotations.AddAnnotations(object, map[string]string{inplacev1.SavedStatusAnnotation: string(text)})
			return
		}
	}
}

type content int

const (
	absent content = iota
	readable
	unreadable
)

func load[S any](object client.Object) (S, content) {
	var saved envelope[S]
	switch {
	case !On(object):
		return saved.Status, absent
	case json.Unmarshal([]byte(object.GetAnnotations()[inplacev1.SavedStatusAnnotation]), &saved) != nil, saved.Format != format:
		return saved.Status, unreadable
	case saved.Of != object.GetName():
		return saved.Status, absent
	default:
		return saved.Status, readable
	}
}

// lost is how an upgrade ends whose copy cannot be read. It may have ended already, and must not run on a guess.
func lost(remedy string) outcome.Outcome {
	return outcome.Working("SavedStatusUnreadable",
		"Its status was lost, and this manager cannot read its annotation "+inplacev1.SavedStatusAnnotation+", so it counts as ended. "+remedy, outcome.NoTimer)
}

// atGeneration is for both directions, since generations start over at the destination.
func atGeneration(conditions []metav1.Condition, generation int64) {
	for i := range conditions {
		conditions[i].ObservedGeneration = generation
	}
}

// halve drops the later half of a list, and reports whether there was any.
func halve[T any](list *[]T) bool {
	had := len(*list) > 0
	*list = (*list)[:len(*list)/2]
	return had
}

// halveLog drops the earlier half of a log.
func halveLog(log *[]string) bool {
	had := len(*log) > 0
	*log = (*log)[(len(*log)+1)/2:]
	return had
}
