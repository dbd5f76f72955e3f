// Package outcome turns how a reconcile ended into conditions and a requeue.
package outcome

import (
	"strings"
	"time"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cluster-api/util/conditions"
	ctrl "sigs.k8s.io/controller-runtime"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

// How soon to look again when no watch fires.
const (
	AtOnce  = time.Millisecond
	Soon    = 2 * time.Second
	Later   = 10 * time.Second
	Idle    = time.Minute
	NoTimer = time.Duration(0)
)

// Backoff is how long to leave something that has been awaited for so long already: what is about to happen is
// seen almost at once, and what takes long is found a tenth later at worst, or after the limit.
func Backoff(waited, limit time.Duration) time.Duration {
	return min(max(waited/10, 250*time.Millisecond), limit)
}

// maxMessageBytes leaves room for a prefix within the 1 KiB that an event may have.
const maxMessageBytes = 900

// Outcome is where the work stands after a reconcile.
type Outcome struct {
	Reason  string
	Message string

	Succeeded bool

	// Stalled means that a person has to act.
	Stalled bool

	LookAgain time.Duration
}

// Working is work that goes on by itself.
func Working(reason, message string, lookAgain time.Duration) Outcome {
	return Outcome{Reason: reason, Message: message, LookAgain: lookAgain}
}

// Stalled is work that needs a person. It is still looked at, since not every remedy is watched.
func Stalled(reason, message string) Outcome {
	return Outcome{Reason: reason, Message: message, Stalled: true, LookAgain: Later}
}

// Blocked is work that a finding keeps from going on.
func Blocked(finding plan.Finding) Outcome {
	return Outcome{Reason: finding.Check, Message: finding.String(), Stalled: finding.Severity == plan.Error, LookAgain: Later}
}

// RetryingReason is the reason of Retrying.
const RetryingReason = "Retrying"

// Retrying is work that met an error which may pass.
func Retrying(err error) Outcome {
	return Working(RetryingReason, "Trying again after an error: "+err.Error(), Later)
}

// Of returns the outcome that the object's conditions show.
func Of(object conditions.Getter) Outcome {
	succeeded := conditions.Get(object, inplacev1.SucceededCondition)
	if succeeded == nil {
		return Outcome{}
	}
	return Outcome{
		Reason: succeeded.Reason, Message: succeeded.Message,
		Succeeded: succeeded.Status == metav1.ConditionTrue,
		Stalled:   conditions.IsTrue(object, inplacev1.StalledCondition),
	}
}

// SetConditions writes the outcome to the object's conditions, and reports whether it is news.
func (o Outcome) SetConditions(object conditions.Setter) bool {
	before := Of(object)
	succeeded := metav1.Condition{Type: inplacev1.SucceededCondition, Status: metav1.ConditionFalse, Reason: o.Reason, Message: OneLine(o.Message)}
	stalled := metav1.Condition{Type: inplacev1.StalledCondition, Status: metav1.ConditionFalse, Reason: "NotStalled"}
	if o.Succeeded {
		succeeded.Status = metav1.ConditionTrue
	}
	if o.Stalled {
		stalled.Status, stalled.Reason, stalled.Message = metav1.ConditionTrue, succeeded.Reason, succeeded.Message
	}
	conditions.Set(object, succeeded)
	conditions.Set(object, stalled)

	after := Of(object)
	return before.Reason != after.Reason || before.Stalled != after.Stalled
}

// EventType is the type of an event that reports the outcome.
func (o Outcome) EventType() string {
	if o.Stalled {
		return corev1.EventTypeWarning
	}
	return corev1.EventTypeNormal
}

// Result is what Reconcile returns. A conflict only means that we have to look again.
func (o Outcome) Result(err error) (ctrl.Result, error) {
	switch {
	case apierrors.IsConflict(err):
		return ctrl.Result{RequeueAfter: 100 * time.Millisecond}, nil
	case err != nil:
		return ctrl.Result{}, err
	default:
		return ctrl.Result{RequeueAfter: o.LookAgain}, nil
	}
}

// OneLine makes text from nodes and objects fit a table's cell, with no control characters.
func OneLine(text string) string {
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
	if len(text) <= maxMessageBytes {
		return text
	}
	// The remedy is at the end, so it is the middle that goes.
	return strings.ToValidUTF8(text[:maxMessageBytes/2]+" [...] "+text[len(text)-maxMessageBytes/2:], "")
}
