// Package upkeep makes the requests that nobody has to ask for: to renew certificates or change their names, and to
// give a Machine that has joined its pool's software. A ClusterUpgrade then does the work.
package upkeep

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/certificates"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/logging"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/preflight"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/savedstatus"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

const (
	// recheck is how soon time alone is seen to have made something due.
	recheck = time.Hour

	// patience is how long a request that has left its cause as it was is not repeated.
	patience = 24 * time.Hour
)

// Reconciler creates a ClusterUpgrade for what is due in a Cluster.
type Reconciler struct {
	// Client must read from the API server and not from a cache. It is used only where something may be due.
	Client      client.Client
	Policies    *policy.Resolver
	WatchFilter string

	cached         client.Client
	cachedPolicies *policy.Resolver
	events         events.EventRecorder
}

// Reconcile looks at one Cluster.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	cluster := &clusterv1.Cluster{}
	if err := r.cached.Get(ctx, req.NamespacedName, cluster); err != nil || !r.mayStart(cluster) {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	chosen, err := r.cachedPolicies.Choose(ctx, cluster, "")
	if err != nil {
		return ctrl.Result{}, r.report(cluster, err)
	}
	lacking, err := r.mayLackSoftware(ctx, cluster)
	if err != nil || (!lacking && chosen.Certificates() == nil) {
		return ctrl.Result{}, err
	}

	// The ClusterUpgrades are read first, so that what is read afterwards has the effects of those that have ended.
	upgrades, err := r.upgrades(ctx, cluster)
	if err != nil {
		return ctrl.Result{}, err
	}
	if err := r.Client.Get(ctx, req.NamespacedName, cluster); err != nil || !r.mayStart(cluster) {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if until, _ := time.Parse(time.RFC3339, cluster.Annotations[inplacev1.UpkeepPostponedAnnotation]); time.Until(until) > 0 {
		return ctrl.Result{RequeueAfter: time.Until(until)}, nil
	}
	needs, lookAgain, err := r.observe(ctx, cluster, chosen)
	if err != nil {
		return ctrl.Result{}, r.report(cluster, err)
	}
	for _, n := range needs {
		if !slices.ContainsFunc(upgrades, func(u *inplacev1.ClusterUpgrade) bool { return answers(u, n) }) {
			return ctrl.Result{}, r.create(ctx, cluster, n)
		}
	}
	return ctrl.Result{RequeueAfter: lookAgain}, nil
}

func (r *Reconciler) mayStart(cluster *clusterv1.Cluster) bool {
	return capi.Watched(cluster, r.WatchFilter) && cluster.DeletionTimestamp.IsZero() && capi.Claimant(cluster) == "" && !capi.PausedByOthers(cluster)
}

func ours(u *inplacev1.ClusterUpgrade) bool { return u.Labels[inplacev1.UpkeepLabel] != "" }

// answers is never true of a person's request, which may be waiting for just what is due, as when certificates have expired.
func answers(u *inplacev1.ClusterUpgrade, n need) bool {
	if u.Status.FinishedAt.IsZero() {
		return ours(u) && u.Spec.Only == n.spec.Only
	}
	return u.Labels[inplacev1.UpkeepLabel] == n.cause && outcome.Of(u).Succeeded && time.Since(u.Status.FinishedAt.Time) < patience
}

func (r *Reconciler) upgrades(ctx context.Context, cluster *clusterv1.Cluster) (all []*inplacev1.ClusterUpgrade, _ error) {
	var list inplacev1.ClusterUpgradeList
	err := r.Client.List(ctx, &list, client.InNamespace(cluster.Namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: cluster.Name})
	for i := range list.Items {
		savedstatus.RestoreCluster(&list.Items[i]) // After a move, their own controller may not have come to that.
		all = append(all, &list.Items[i])
	}
	return all, errors.Wrap(err, "listing ClusterUpgrades")
}

// observe returns what is due, the most urgent first.
func (r *Reconciler) observe(ctx context.Context, cluster *clusterv1.Cluster, chosen *policy.Policy) (needs []need, lookAgain time.Duration, _ error) {
	catalog, err := chosen.Catalog(ctx)
	if err != nil {
		return nil, 0, err
	}
	machines, err := capi.CountMachines(ctx, r.cached, cluster)
	if tooMany := preflight.Size(cluster, machines); err != nil || len(tooMany) > 0 {
		r.warn(cluster, tooMany...)
		return nil, recheck, err
	}
	snapshot, err := capi.Observe(ctx, r.Client, cluster)
	if err != nil || snapshot.ControlPlane == nil {
		return nil, recheck, err
	}
	if asked := chosen.Certificates(); asked != nil {
		wanted := certificates.Want(*asked, snapshot.ControlPlane)
		r.warn(cluster, wanted.Findings...)
		if n, found := certificatesDue(snapshot, catalog, wanted, time.Now()); found {
			needs = append(needs, n)
		}
	}
	n, found, joining := softwareDue(snapshot, catalog)
	if found {
		needs = append(needs, n)
	}
	if joining {
		newest := slices.MaxFunc(snapshot.Machines, func(a, b *clusterv1.Machine) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
		return needs, max(outcome.Backoff(time.Since(newest.CreationTimestamp.Time), recheck), outcome.Soon), nil
	}
	return needs, recheck, nil
}

func (r *Reconciler) create(ctx context.Context, cluster *clusterv1.Cluster, n need) error {
	n.spec.ClusterName = cluster.Name
	upgrade := &inplacev1.ClusterUpgrade{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: cluster.Namespace,
			Name:      fmt.Sprintf("%s-%s-%s", cluster.Name, strings.ToLower(string(n.spec.Only)), time.Now().UTC().Format("20060102-150405")),
			Labels:    map[string]string{clusterv1.ClusterNameLabel: cluster.Name, inplacev1.UpkeepLabel: n.cause},
		},
		Spec: n.spec,
	}
	if err := controllerutil.SetOwnerReference(cluster, upgrade, r.Client.Scheme()); err != nil {
		return err
	}
	logging.Action(ctx, "Creating", upgrade, "only", n.spec.Only)
	return errors.Wrapf(r.Client.Create(ctx, upgrade), "creating ClusterUpgrade %s", upgrade.Name)
}

// report turns a mistake in a policy or a catalog into an event, and passes any other error on.
func (r *Reconciler) report(cluster *clusterv1.Cluster, err error) error {
	finding, isProblem := policy.AsFinding(err)
	if !isProblem {
		return err
	}
	r.warn(cluster, finding)
	return nil
}

func (r *Reconciler) warn(cluster *clusterv1.Cluster, findings ...plan.Finding) {
	for _, finding := range findings {
		r.events.Eventf(cluster, nil, corev1.EventTypeWarning, finding.Check, "Upkeep", "%s", outcome.OneLine(finding.String()))
	}
}
