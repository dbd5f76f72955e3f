// Package logging writes the two kinds of line for which Cluster API's conventions take more than a call of Info.
package logging

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"unicode"
	"unicode/utf8"

	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// Action logs what is about to be done to another object than the one being reconciled, as in "Creating
// ClusterUpgrade default/prod". The object is a key too, under its kind.
func Action(ctx context.Context, doing string, object client.Object, keysAndValues ...any) {
	kind := object.GetObjectKind().GroupVersionKind().Kind
	if kind == "" {
		kind = reflect.TypeOf(object).Elem().Name()
	}
	log.FromContext(ctx, kind, klog.KObj(object)).WithCallDepth(1).Info(fmt.Sprintf("%s %s %s", doing, kind, klog.KObj(object)), keysAndValues...)
}

// Message logs that of a condition or an event, with a capital at its start and no period at its end.
func Message(ctx context.Context, message string, keysAndValues ...any) {
	if first, size := utf8.DecodeRuneInString(message); unicode.IsLower(first) {
		message = string(unicode.ToUpper(first)) + message[size:]
	}
	log.FromContext(ctx).WithCallDepth(1).Info(strings.TrimRight(message, ". "), keysAndValues...)
}
