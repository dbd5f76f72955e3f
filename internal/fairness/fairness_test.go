package fairness

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

func TestOnlyWaitingForAWorkloadClusterFreesAPlace(t *testing.T) {
	for name, test := range map[string]struct {
		first string
		begun int32
	}{
		"ten that wait for their clusters hold up nobody": {"dark", 11},
		"ten that are slow otherwise keep the limit":      {"slow", 2},
		"ten that panic keep no place":                    {"broken", 11},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g := NewWithT(t)
				var begun atomic.Int32
				r, options := Share(reconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
					switch begun.Add(1); {
					case strings.HasPrefix(req.Name, "dark"):
						MayWait(ctx)
					case strings.HasPrefix(req.Name, "broken"):
						panic("malformed")
					}
					<-ctx.Done()
					return ctrl.Result{}, nil
				}), controller.Options{
					MaxConcurrentReconciles: 2, SkipNameValidation: new(true),
					RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](time.Hour, time.Hour),
				})
				options.Reconciler = r
				c, err := controller.NewUnmanaged("test", options)
				g.Expect(err).NotTo(HaveOccurred())
				g.Expect(c.Watch(source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
					for i := range 10 {
						queue.Add(ctrl.Request{NamespacedName: client.ObjectKey{Name: fmt.Sprint(test.first, i)}})
					}
					queue.Add(ctrl.Request{NamespacedName: client.ObjectKey{Name: "last"}})
					return nil
				}))).To(Succeed())
				go func() { g.Expect(c.Start(t.Context())).To(Succeed()) }()

				time.Sleep(6 * grace)
				g.Expect(begun.Load()).To(Equal(test.begun))
			})
		})
	}
}
