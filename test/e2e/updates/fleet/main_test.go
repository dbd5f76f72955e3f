//go:build e2e && e2efull

// Package fleet has rules update many simulated clusters.
package fleet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

const (
	from, to = "v1.33.2", "v1.33.4"
	bound    = 3

	// quiet is how long nothing must happen for a test to believe that nothing will.
	quiet = 5 * time.Second
)

var theLab *lab.Lab

func TestMain(m *testing.M) {
	flags := func(lab.Dir) []string { return []string{fmt.Sprint("--max-automatic-updates=", bound)} }
	lab.Main(m, lab.Options{Simulated: true, ManagerFlags: flags}, func(l *lab.Lab) { theLab = l })
}

// trial has the documented catalog and policy, which a test has yet to create.
type trial struct {
	*WithT
	t       *testing.T
	ctx     context.Context
	catalog *inplacev1.ReleaseCatalog
	policy  *inplacev1.UpgradePolicy
}

func newTrial(t *testing.T) *trial {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Minute)
	t.Cleanup(cancel)
	s := &trial{WithT: NewWithT(t), t: t, ctx: ctx, catalog: &inplacev1.ReleaseCatalog{}, policy: &inplacev1.UpgradePolicy{}}
	s.must(theLab.RecipeYAML("A catalog with rules", s.catalog))
	s.must(theLab.RecipeYAML("A policy that opts in", s.policy))
	return s
}

func (s *trial) must(err error) {
	s.t.Helper()
	s.Expect(err).NotTo(HaveOccurred())
}

func (s *trial) eventually(check func(context.Context) error) {
	s.t.Helper()
	s.must(theLab.Eventually(s.ctx, check))
}

func (s *trial) patch(object client.Object, patch string) {
	s.t.Helper()
	s.must(theLab.Client.Patch(s.ctx, object, client.RawPatch(types.MergePatchType, []byte(patch))))
}

func (s *trial) edit(object client.Object, change func()) {
	s.t.Helper()
	before := object.DeepCopyObject().(client.Object)
	change()
	s.must(theLab.Client.Patch(s.ctx, object, client.MergeFrom(before)))
}

func (s *trial) optIn(c *lab.Cluster) {
	s.t.Helper()
	s.edit(c.Created.Cluster, func() { maps.Copy(c.Created.Cluster.Labels, s.policy.Spec.ClusterSelector.MatchLabels) })
}

func (s *trial) deleteAtEnd(c *lab.Cluster) {
	s.t.Cleanup(func() { s.must(theLab.Client.Delete(context.Background(), c.Created.Cluster)) })
}

// awaitCondition returns the message of the catalog's.
func (s *trial) awaitCondition(conditionType string, status metav1.ConditionStatus) (message string) {
	s.t.Helper()
	s.eventually(func(ctx context.Context) error {
		if err := theLab.Client.Get(ctx, client.ObjectKeyFromObject(s.catalog), s.catalog); err != nil {
			return err
		}
		condition := meta.FindStatusCondition(s.catalog.Status.Conditions, conditionType)
		if condition == nil || condition.Status != status {
			return errors.Errorf("the catalog's condition %s is %+v", conditionType, condition)
		}
		message = condition.Message
		return nil
	})
	return message
}

func (s *trial) awaitEvent(c *lab.Cluster, reason string) {
	s.t.Helper()
	s.eventually(func(ctx context.Context) error {
		var events corev1.EventList
		if err := theLab.Client.List(ctx, &events, client.InNamespace(c.Namespace), client.MatchingFields{"reason": reason}); err != nil {
			return err
		}
		if !slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return strings.HasSuffix(e.ReportingController, "/autoupdate") }) {
			return errors.Errorf("Cluster %s has no event %s", c.Key(""), reason)
		}
		return nil
	})
}

// expectOnly holds for a while that the clusters have so many ClusterUpgrades between them.
func (s *trial) expectOnly(count int, clusters ...*lab.Cluster) {
	s.t.Helper()
	s.must(theLab.Consistently(s.ctx, quiet, func(ctx context.Context) error {
		var all inplacev1.ClusterUpgradeList
		if err := theLab.Client.List(ctx, &all); err != nil {
			return err
		}
		if theirs := slices.DeleteFunc(all.Items, func(u inplacev1.ClusterUpgrade) bool {
			return !slices.ContainsFunc(clusters, func(c *lab.Cluster) bool { return c.Namespace == u.Namespace })
		}); len(theirs) != count {
			return errors.Errorf("there are %d ClusterUpgrades, not %d", len(theirs), count)
		}
		return nil
	}))
}
