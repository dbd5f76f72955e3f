package updates

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/release"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// catalogOf takes rules as "from to" and then, if automatic, "cp" or "all".
func catalogOf(rules string) *inplacev1.ReleaseCatalog {
	catalog := &inplacev1.ReleaseCatalog{ObjectMeta: metav1.ObjectMeta{Namespace: "sites", Name: "approved"}}
	for text := range strings.SplitSeq(rules, ", ") {
		words := append(strings.Fields(text), "")
		rule := inplacev1.UpdateRule{From: words[0], To: inplacev1.FullVersion(words[1]), Automatic: map[string]inplacev1.Automatic{
			"cp": inplacev1.AutomaticControlPlane, "all": inplacev1.AutomaticControlPlaneAndWorkers,
		}[words[2]]}
		catalog.Spec.Updates, catalog.Spec.Releases = append(catalog.Spec.Updates, rule), append(catalog.Spec.Releases, inplacev1.Release{Version: rule.To})
	}
	return catalog
}

func TestWhichPoolsARuleTakes(t *testing.T) {
	const patch, class = "1.33.* v1.33.4 all", true
	// The pools are cp, a and b, each with its version or with its oldest and its newest.
	for name, test := range map[string]struct {
		rules, pools string
		topology     bool
		offers       string
	}{
		"all that match":               {patch, "1.33.2 1.33.1 1.32.9", false, "v1.33.4 [cp a] automatic"},
		"nothing that has arrived":     {patch, "1.33.4 1.33.4 1.33.5", false, ""},
		"the control plane alone":      {"1.33.* v1.33.4 cp", "1.33.2 1.33.2", false, "v1.33.4 [cp] automatic; v1.33.4 [a] BehindControlPlane"},
		"workers on request":           {"1.33.* v1.33.4 cp", "1.33.4 1.33.2", false, "v1.33.4 [a]"},
		"shown beside automatic":       {"1.33.* v1.34.3, " + patch, "1.33.2 1.33.2", false, "v1.33.4 [cp a] automatic; v1.34.3 [cp a]"},
		"workers follow":               {patch, "1.33.5 1.33.2", false, "v1.33.4 [a] automatic"},
		"workers skip minors":          {"<1.34 v1.33.4 all", "1.33.4 1.31.2", false, "v1.33.4 [a] automatic"},
		"workers never pass":           {"1.33.1 v1.33.4 all", "1.33.2 1.33.1", false, "v1.33.4 [a] automatic BehindControlPlane"},
		"workers of an older minor":    {patch, "1.34.0 1.33.2", false, "v1.33.4 [a] automatic VersionSkew"},
		"workers while they still can": {"1.33.2 v1.34.3 cp, 1.33.0 v1.33.1 all", "1.33.2 1.33.0", false, "v1.33.1 [a] automatic; v1.34.3 [cp] automatic"},
		"workers left too far behind":  {"1.33.* v1.34.3 all", "1.33.2 1.30.3", false, "v1.34.3 [cp] automatic VersionSkew"},
		"a pool that is partly ahead":  {patch, "1.33.5 1.33.2/1.33.5", false, "v1.33.4 [a] automatic Downgrade"},
		"rules with a mistake":         {patch + ", 1.33.2 v1.33.3 cp", "1.33.2 1.33.2", false, ""},
		"a whole topology":             {patch, "1.33.2 1.33.2", class, "v1.33.4 [cp a] automatic"},
		"a topology without workers":   {"1.33.* v1.33.4 cp", "1.33.2", class, "v1.33.4 [cp] automatic"},
		"half a topology":              {"1.33.* v1.33.4 cp", "1.33.2 1.33.2", class, "v1.33.4 [cp] automatic PartialTopology; v1.33.4 [a] BehindControlPlane"},
		"a topology's laggards":        {patch, "1.33.4 1.33.2/1.33.4", class, "v1.33.4 [a] automatic"},
		"below a topology's version":   {patch, "1.33.5 1.33.2", class, "v1.33.4 [a] automatic PartialTopology"},
	} {
		t.Run(name, func(t *testing.T) {
			var pools []Pool
			for i, span := range strings.Fields(test.pools) {
				ends := strings.Split(span, "/")
				pools = append(pools, Pool{[]string{"cp", "a", "b"}[i], version.MustParse(ends[0]), version.MustParse(ends[len(ends)-1])})
			}
			var got []string
			for _, o := range offers(release.ReadUpdates(catalogOf(test.rules)), pools, test.topology) {
				words := fmt.Sprintln(o.Rule.To, o.Pools, map[bool]string{true: "automatic"}[o.Automatic], o.Wait.Reason)
				got = append(got, strings.Join(strings.Fields(words), " "))
			}
			NewWithT(t).Expect(strings.Join(got, "; ")).To(Equal(test.offers))
		})
	}
}

// site is a healthy Cluster with an update due, on a Saturday at noon.
type site struct {
	Facts
	client.Client
	policy  inplacev1.UpgradePolicy
	machine *clusterv1.Machine
}

func (s *site) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	list.(*inplacev1.UpgradePolicyList).Items = []inplacev1.UpgradePolicy{s.policy}
	return nil
}

func newSite() *site {
	s := &site{Facts: Facts{Now: time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC), Cluster: &clusterv1.Cluster{}, Catalog: catalogOf("1.33.* v1.33.4 all")}}
	s.policy.Spec.AutoUpdate = true
	s.Cluster.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{APIGroup: controlplanev1.GroupVersion.Group, Kind: "KubeadmControlPlane", Name: "cp"}
	s.Cluster.Status.Conditions = holds(clusterv1.ClusterAvailableCondition)
	controlPlane := &controlplanev1.KubeadmControlPlane{ObjectMeta: metav1.ObjectMeta{Name: "cp", UID: "cp"}, Spec: controlplanev1.KubeadmControlPlaneSpec{Version: "v1.33.2"}}
	s.machine = &clusterv1.Machine{Status: clusterv1.MachineStatus{Conditions: holds(clusterv1.MachineReadyCondition)}}
	s.machine.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(controlPlane, controlplanev1.GroupVersion.WithKind("KubeadmControlPlane"))}
	s.Snapshot = capi.Parts{Cluster: s.Cluster, ControlPlane: controlPlane, Machines: []*clusterv1.Machine{s.machine}}.Snapshot()
	s.Pools = Pools(s.Snapshot)
	return s
}

func holds(types ...string) (conditions []metav1.Condition) {
	for _, t := range types {
		conditions = append(conditions, metav1.Condition{Type: t, Status: metav1.ConditionTrue})
	}
	return conditions
}

func TestWhichClustersAreUpdated(t *testing.T) {
	annotated := func(key, value string) func(*site) {
		return func(s *site) { s.Cluster.Annotations = map[string]string{key: value} }
	}
	ofMachine := func(key string) func(*site) {
		return func(s *site) { s.machine.Annotations = map[string]string{key: "v1.33.3"} }
	}
	with := func(u inplacev1.ClusterUpgrade) func(*site) {
		return func(s *site) { s.Upgrades = append(s.Upgrades, u) }
	}
	window := func(schedule string) func(*site) {
		return func(s *site) {
			s.policy.Spec.Windows = []inplacev1.Window{{Schedule: schedule, Duration: metav1.Duration{Duration: 4 * time.Hour}}}
		}
	}
	stall := func(catalog string, to inplacev1.FullVersion) func(*site) {
		return func(s *site) {
			s.Fleet = []inplacev1.ClusterUpgrade{{Spec: inplacev1.ClusterUpgradeSpec{Rule: &inplacev1.AppliedRule{Catalog: catalog, UpdateRule: inplacev1.UpdateRule{To: to}}}}}
			outcome.Stalled("RolledBack", "").SetConditions(&s.Fleet[0])
		}
	}
	request := func(s *site) {
		s.Requests = []capi.Request{{Version: "v1.33.2", Annotation: inplacev1.VersionAnnotation, On: s.Cluster}}
	}
	spentRequest := func(s *site) {
		request(s)
		s.Cluster.ManagedFields = []metav1.ManagedFieldsEntry{{
			Manager: "flux", Operation: metav1.ManagedFieldsOperationApply,
			FieldsV1: metav1.NewFieldsV1(`{"f:metadata":{"f:annotations":{"f:` + inplacev1.VersionAnnotation + `":{}}}}`),
		}}
		s.Upgrades = []inplacev1.ClusterUpgrade{{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{inplacev1.FromAnnotationLabel: "true"}},
			Spec:       inplacev1.ClusterUpgradeSpec{Version: "v1.33.2"},
			Status:     inplacev1.ClusterUpgradeStatus{FinishedAt: metav1.Now(), Conditions: holds(inplacev1.SucceededCondition)},
		}}
	}

	for name, test := range map[string]struct {
		change func(*site)
		reason string
	}{
		"a healthy one":                 {func(*site) {}, ""},
		"paused":                        {func(s *site) { s.Cluster.Spec.Paused = new(true) }, "Paused"},
		"with a paused Machine":         {ofMachine(clusterv1.PausedAnnotation), "Paused"},
		"being deleted":                 {func(s *site) { s.Cluster.DeletionTimestamp = new(metav1.Now()) }, "Deleting"},
		"just moved, so no status":      {func(s *site) { s.Cluster.Status = clusterv1.ClusterStatus{} }, "ClusterUnhealthy"},
		"with a Machine not Ready":      {func(s *site) { s.machine.Status.Conditions = nil }, "ClusterUnhealthy"},
		"with an unfinished one":        {ofMachine(inplacev1.UnfinishedAnnotation), "ClusterUnhealthy"},
		"remediating":                   {func(s *site) { s.Cluster.Status.Conditions = holds("Available", "Remediating") }, "RolloutInProgress"},
		"frozen, or with a late joiner": {func(s *site) { s.Cluster.Status.Conditions = holds("Available", "RollingOut", "ScalingUp") }, ""},
		"about to roll out":             {func(s *site) { s.Rollouts = map[string]string{"KubeadmControlPlane/cp": "why"} }, "RolloutInProgress"},
		"updated through hooks":         {ofMachine(clusterv1.UpdateInProgressAnnotation), "RolloutInProgress"},
		"with a MachinePool":            {func(s *site) { s.Snapshot.MachinePools = []clusterv1.MachinePool{{}} }, "UnsupportedMachinePool"},
		"being upgraded":                {with(inplacev1.ClusterUpgrade{}), "AnotherUpgrade"},
		"with a dry run":                {with(inplacev1.ClusterUpgrade{Spec: inplacev1.ClusterUpgradeSpec{DryRun: true}}), ""},
		"claimed":                       {annotated(inplacev1.ClaimAnnotation, "Machine:w1"), "AnotherUpgrade"},
		"with a request":                {request, "AnotherUpgrade"},
		"with one that Git keeps":       {spentRequest, ""},
		"declining the version":         {annotated(inplacev1.DeclinedUpdatesAnnotation, "v1.32.9, 1.33.4"), "Declined"},
		"declining another":             {annotated(inplacev1.DeclinedUpdatesAnnotation, "v1.33.40"), ""},
		"inside its window":             {window("0 10 * * 6"), ""},
		"outside its window":            {window("0 2 * * 6"), "OutsideWindow"},
		"with a window unreadable":      {window("never"), "InvalidPolicy"},
		"behind a stall":                {stall("sites/approved", "v1.33.4"), "RuleStalled"},
		"beside another's stall":        {stall("sites/approved", "v1.34.3"), ""},
		"beside another catalog's":      {stall("others/approved", "v1.33.4"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite()
			test.change(s)
			NewWithT(t).Expect(s.offers(t)).To(HaveExactElements(And(HaveField("Automatic", true), HaveField("Wait.Reason", test.reason))))
		})
	}
}

func TestNothingIsAutomaticUnlessThePolicySaysSo(t *testing.T) {
	s := newSite()
	s.policy.Spec.AutoUpdate = false
	NewWithT(t).Expect(s.offers(t)).To(HaveExactElements(HaveField("Automatic", false)))
}

func (s *site) offers(t *testing.T) []Offer {
	t.Helper()
	var err error
	s.Policy, err = (&policy.Resolver{Client: s}).Choose(t.Context(), s.Cluster, "")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return s.Offers()
}

func TestAnUpdateThatMayHaveDoneHarmIsStuckWhateverItsCondition(t *testing.T) {
	for _, test := range []struct {
		severity, check string
		started, want   bool
	}{
		{"Error", "Unhealthy", true, true},
		{"Wait", "ClusterUnreachable", true, true},
		{"Wait", "ClusterUnreachable", false, false},
		{"Warning", "NodeUnhealthy", true, false},
		{"Wait", "Paused", true, false},
	} {
		u := &inplacev1.ClusterUpgrade{}
		if u.Status.Findings = []inplacev1.Finding{{Severity: test.severity, Check: test.check}}; test.started {
			u.Status.StartedAt = metav1.Now()
		}
		if got := Stuck(u); got != test.want {
			t.Errorf("%+v: got %t", test, got)
		}
	}
}
