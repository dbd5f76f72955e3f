package inspection

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	clocktesting "k8s.io/utils/clock/testing"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllertest"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/certificates"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/jobrunner"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport/ssh"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// site is one control-plane node, its objects and a manager, with a clock that moves only when asked to.
type site struct {
	*WithT
	ctx    context.Context
	client client.Client
	clock  *clocktesting.FakeClock

	manager *Reconciler
	news    workqueue.TypedRateLimitingInterface[ctrl.Request]
	events  *events.FakeRecorder

	expiry      time.Time
	unreachable bool

	visits []time.Time
	writes int
}

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "site", Name: name, Labels: map[string]string{
		clusterv1.ClusterNameLabel: "c", clusterv1.MachineControlPlaneLabel: "", inplacev1.CredentialsLabel: "true",
	}}
}

func newSite(t testing.TB) *site {
	s := &site{WithT: NewWithT(t), ctx: t.Context(), clock: clocktesting.NewFakeClock(time.Unix(2e9, 0)), events: events.NewFakeRecorder(1000)}
	s.expiry = s.clock.Now().AddDate(1, 0, 0)
	scheme, kinds := runtime.NewScheme(), runtime.NewSchemeBuilder(corev1.AddToScheme, clusterv1.AddToScheme, inplacev1.AddToScheme)
	s.Expect(kinds.AddToScheme(scheme)).To(Succeed())
	s.client = fake.NewClientBuilder().WithScheme(scheme).WithObjects(
		&clusterv1.Cluster{ObjectMeta: named("c"), Spec: clusterv1.ClusterSpec{
			ControlPlaneRef: clusterv1.ContractVersionedObjectReference{APIGroup: controlplanev1.GroupVersion.Group, Kind: "KubeadmControlPlane", Name: "c"},
		}},
		&clusterv1.Machine{ObjectMeta: named("cp1"), Status: clusterv1.MachineStatus{
			NodeRef: clusterv1.MachineNodeReference{Name: "cp1"}, Addresses: clusterv1.MachineAddresses{{Type: clusterv1.MachineHostName, Address: "cp1.invalid"}},
		}},
		&corev1.Secret{ObjectMeta: named("login"), Data: map[string][]byte{"password": []byte("sesame")}},
		&inplacev1.UpgradePolicy{ObjectMeta: named("p"), Spec: inplacev1.UpgradePolicySpec{
			Access: inplacev1.Access{SSH: &inplacev1.SSHAccess{User: "ops", SecretName: "login"}}, Certificates: &inplacev1.CertificatePolicy{},
		}},
	).WithInterceptorFuncs(interceptor.Funcs{
		Patch: func(ctx context.Context, c client.WithWatch, object client.Object, patch client.Patch, options ...client.PatchOption) error {
			s.writes++
			return c.Patch(ctx, object, patch, options...)
		},
	}).Build()
	s.restart()
	return s
}

func (s *site) restart() {
	policies := &policy.Resolver{Client: s.client, SSH: func(ssh.Config) transport.Transport { return s }}
	s.manager = &Reconciler{Client: s.client, Policies: policies, cached: s.client, cachedPolicies: policies, runner: jobrunner.New(), clock: s.clock, events: s.events}
	s.news = &controllertest.Queue{TypedInterface: workqueue.NewTyped[ctrl.Request]()}
	s.Expect(s.manager.runner.Start(s.ctx, s.news)).To(Succeed())
}

// Run is the node's answer.
func (s *site) Run(_ context.Context, j job.Job, _ func(job.Journal)) (job.Journal, error) {
	if s.visits = append(s.visits, s.clock.Now()); s.unreachable {
		return job.Journal{}, errors.New("no route to host")
	}
	return job.Journal{State: job.Succeeded, Facts: &job.Facts{Certificates: &job.CertificateFacts{Certificates: []job.Certificate{
		{Name: "ca", NotAfter: s.expiry.AddDate(9, 0, 0)}, {Name: "apiserver", Authority: "ca", NotAfter: s.expiry},
	}}}}, j.Validate()
}

// live lets so much time pass. The Machine is reconciled when the manager asks for that, and at least once an hour.
func (s *site) live(d time.Duration) {
	key := client.ObjectKey{Namespace: "site", Name: "cp1"}
	for end := s.clock.Now().Add(d); s.clock.Now().Before(end); {
		result, err := s.manager.Reconcile(s.ctx, ctrl.Request{NamespacedName: key})
		s.Expect(err).NotTo(HaveOccurred())
		switch {
		case s.manager.runner.Status(key).JobID != "":
			request, _ := s.news.Get()
			s.news.Done(request)
		case result.RequeueAfter > 0:
			s.clock.Step(min(result.RequeueAfter, time.Hour))
		default:
			s.clock.Step(time.Hour)
		}
	}
}

func (s *site) machine() *clusterv1.Machine {
	machine := &clusterv1.Machine{}
	s.Expect(s.client.Get(s.ctx, client.ObjectKey{Namespace: "site", Name: "cp1"}, machine)).To(Succeed())
	return machine
}

func (s *site) recorded() time.Time {
	record, _ := certificates.Of(s.machine())
	return record.Named("apiserver").NotAfter
}

const idleDays = 30

// idleMonth returns the visits and writes after the first of each, and the shortest time between two visits.
func idleMonth(t testing.TB, restartEvery time.Duration) (visits, writes int, shortest time.Duration) {
	s := newSite(t)
	s.live(time.Minute)
	s.Expect(s.recorded()).To(BeTemporally("==", s.expiry))
	s.visits, s.writes = nil, 0
	for range idleDays * interval / restartEvery {
		s.live(restartEvery)
		s.restart()
	}
	var gaps []time.Duration
	for i := range s.visits[1:] {
		gaps = append(gaps, s.visits[i+1].Sub(s.visits[i]))
	}
	return len(s.visits), s.writes + len(s.events.Events), slices.Min(gaps)
}

func TestANodeWithNothingDueIsVisitedDailyAndNothingIsWritten(t *testing.T) {
	for _, restartEvery := range []time.Duration{idleDays * interval, 60 * time.Hour, 5 * time.Hour} {
		if visits, writes, shortest := idleMonth(t, restartEvery); visits < idleDays-2 || writes > 0 || shortest < interval {
			t.Errorf("with a new manager every %s: %d visits, of which two were %s apart, and %d writes", restartEvery, visits, shortest, writes)
		}
	}
}

func BenchmarkIdleMonth(b *testing.B) {
	visits, writes, shortest := idleMonth(b, 60*time.Hour)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(visits)/idleDays, "visits/day")
	b.ReportMetric(shortest.Hours(), "hours-between")
	b.ReportMetric(float64(writes), "writes")
}

func TestANodeIsVisitedAtOnceWhenAskedFor(t *testing.T) {
	for name, ask := range map[string]func(*site) client.Object{
		"by removing its record": func(s *site) client.Object {
			machine := s.machine()
			machine.Annotations = nil
			return machine
		},
		"by editing the policy": func(s *site) client.Object {
			edited := &inplacev1.UpgradePolicy{ObjectMeta: named("p")}
			s.Expect(s.client.Get(s.ctx, client.ObjectKeyFromObject(edited), edited)).To(Succeed())
			edited.Generation++
			return edited
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.live(time.Minute)
			s.expiry = s.expiry.AddDate(0, -11, 0)
			s.Expect(s.client.Update(s.ctx, ask(s))).To(Succeed())
			s.live(time.Second)
			s.Expect(s.recorded()).To(BeTemporally("==", s.expiry))
		})
	}
}

func TestANodeThatCannotBeReachedIsReportedAndTriedHourly(t *testing.T) {
	s := newSite(t)
	s.unreachable = true
	s.live(10 * time.Hour)
	s.Expect(len(s.visits)).To(BeNumerically("~", 19, 2), fmt.Sprint(s.visits))
	s.Expect(<-s.events.Events).To(And(ContainSubstring("CertificatesUnread"), ContainSubstring("no route to host")))
	s.unreachable = false
	s.live(2 * time.Hour)
	s.Expect(s.recorded()).To(BeTemporally("==", s.expiry))
}
