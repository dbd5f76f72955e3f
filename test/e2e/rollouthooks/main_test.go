//go:build e2e && e2efull

// Package rollouthooks runs a policy's hooks on real nodes.
package rollouthooks

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/hookruns"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/artifacts"
)

const (
	from, to = "v1.34.0", lab.NewVersion

	hostileKey = "example.com/note"
	hostile    = "$(touch /injected) `touch /injected` '\"; touch /injected #\n$(INPLACE_NODE) $$ ${HOME} %n \\ <é>\x1b[2J"
)

var theLab *lab.Lab

func TestMain(m *testing.M) {
	lab.Main(m, lab.Options{Versions: []string{from, to}}, func(l *lab.Lab) { theLab = l })
}

// TestHooks has one cluster for all its cases.
func TestHooks(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Minute)
	defer cancel()
	cluster, err := theLab.CreateCluster(ctx, lab.ClusterSpec{Namespace: "hooks", Name: "edge", Version: from, ControlPlanes: 1, Workers: 1, Edit: func(o *lab.Objects) {
		o.RestrictPodSecurity()
		o.Cluster.Annotations = map[string]string{hostileKey: hostile}
		o.Cluster.Labels["example.com/site"] = "rf.-_x"
	}})
	g := NewWithT(t)
	g.Expect(err).NotTo(HaveOccurred())
	defer func() { g.Expect(cluster.Delete(ctx)).To(Succeed()) }()

	byPod := &inplacev1.UpgradePolicy{ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: "by-pod"}}
	byPod.Spec.ClusterSelector = metav1.LabelSelector{MatchLabels: map[string]string{"selects": "nothing"}}
	g.Expect(theLab.Client.Create(ctx, byPod)).To(Succeed())

	run := func(name string, test func(*site)) {
		t.Run(name, func(t *testing.T) {
			s := &site{Cluster: cluster, WithT: NewWithT(t), t: t, ctx: ctx, policy: cluster.Created.Policy}
			s.SetDefaultEventuallyTimeout(2 * time.Minute)
			s.SetDefaultEventuallyPollingInterval(250 * time.Millisecond)
			test(s)
		})
	}
	run("the largest script by SSH", largestScript)
	run("the largest script by pod", func(s *site) { s.policy = byPod; largestScript(s) })
	run("a noexec mount", noexecMount)
	run("children are killed", childrenAreKilled)
	run("a flood is bounded", floodIsBounded)
	run("Jobs that do not succeed", jobsThatDoNotSucceed)
	run("a Job runs on the control plane alone", jobOnControlPlane)
	run("an evicted Job runs again", evictedJob)
	run("an upgrade", upgrade)
	run("an interrupted script runs again", interruptedScript)
}

type site struct {
	*lab.Cluster
	*WithT
	t      *testing.T
	ctx    context.Context
	policy *inplacev1.UpgradePolicy
}

// start runs a hook for the worker, as an upgrade would.
func (s *site) start(hook inplacev1.Hook) *inplacev1.HookRun {
	s.t.Helper()
	machine, err := s.MachineOf(s.ctx, "w1")
	s.Expect(err).NotTo(HaveOccurred())
	hook.Point = inplacev1.BeforeMachine
	meta := metav1.ObjectMeta{Namespace: s.Namespace, Name: hook.Name + "-" + s.policy.Name}
	run := &inplacev1.HookRun{ObjectMeta: meta, Spec: inplacev1.HookRunSpec{
		ClusterName: s.Name, UpgradeName: meta.Name, Hook: hook.Name, Point: hook.Point, MachineName: machine.Name, RunsOn: machine.Name, From: from, To: to,
	}}
	s.Expect(theLab.Client.Create(s.ctx, &inplacev1.PinnedPolicy{ObjectMeta: meta, Spec: inplacev1.PinnedPolicySpec{
		Policy: client.ObjectKeyFromObject(s.policy).String(), Hooks: []inplacev1.Hook{hook},
	}})).To(Succeed())
	s.Expect(theLab.Client.Create(s.ctx, run)).To(Succeed())
	return run
}

// expect waits until the HookRun has that phase and reason, and each of the texts in its message.
func (s *site) expect(run *inplacev1.HookRun, phase inplacev1.HookRunPhase, reason string, texts ...string) {
	s.t.Helper()
	s.Eventually(func() error {
		if err := theLab.Client.Get(s.ctx, client.ObjectKeyFromObject(run), run); err != nil {
			return err
		}
		shown := outcome.Of(run)
		if run.Status.Phase == phase && shown.Reason == reason && !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(shown.Message, text) }) {
			return nil
		}
		err := errors.Errorf("want %s, %s with %q; got %s, %s: %s %q", phase, reason, texts, run.Status.Phase, shown.Reason, shown.Message, run.Status.Output)
		if hookruns.Ended(run) {
			return StopTrying("it has ended").Wrap(err)
		}
		return err
	}).Should(Succeed())
	s.t.Log(outcome.Of(run).Message)
}

func (s *site) succeeds(run *inplacev1.HookRun) []string {
	s.t.Helper()
	s.expect(run, inplacev1.HookRunSucceeded, "HookSucceeded")
	return run.Status.Output
}

func (s *site) sh(node, script string) string {
	s.t.Helper()
	out, err := s.Exec(s.ctx, node, "sh", "-c", script)
	s.Expect(err).NotTo(HaveOccurred())
	return out
}

func (s *site) expectIntact(data string) {
	s.t.Helper()
	var got struct{ Labels, Annotations map[string]string }
	s.Expect(json.Unmarshal([]byte(data), &got)).To(Succeed(), data)
	s.Expect(got.Annotations).To(HaveKeyWithValue(hostileKey, hostile))
	s.Expect(got.Labels).To(HaveKeyWithValue("example.com/site", "rf.-_x"))
}

func busybox(script string) *inplacev1.HookJob {
	return &inplacev1.HookJob{Image: artifacts.BusyboxImage, Command: []string{"sh", "-c"}, Args: []string{script}}
}

func seconds(n int) *metav1.Duration {
	return &metav1.Duration{Duration: time.Duration(n) * time.Second}
}
