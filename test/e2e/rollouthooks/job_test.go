//go:build e2e && e2efull

package rollouthooks

import (
	"strings"

	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/artifacts"
)

func jobsThatDoNotSucceed(s *site) {
	in := func(namespace string) *inplacev1.HookJob {
		job := busybox("exit 0")
		job.Namespace = namespace
		return job
	}
	var (
		fails      = s.start(inplacev1.Hook{Name: "fails", Job: busybox("echo not yet; exit 4")})
		hangs      = s.start(inplacev1.Hook{Name: "job-hangs", Job: busybox("echo waiting; sleep 1000"), Timeout: seconds(30)})
		unpullable = s.start(inplacev1.Hook{Name: "unpullable", Job: &inplacev1.HookJob{Image: artifacts.Registry + "/lab/INVALID:1"}})
		restricted = s.start(inplacev1.Hook{Name: "restricted", Job: in(metav1.NamespaceDefault)})
		homeless   = s.start(inplacev1.Hook{Name: "homeless", Job: in("missing"), Timeout: seconds(2)})
	)
	s.expect(fails, inplacev1.HookRunFailed, "HookFailed", "exit status 4", `"not yet"`)
	s.expect(hangs, inplacev1.HookRunFailed, "HookTimedOut", "timeout of 30s", `"waiting"`)
	s.expect(unpullable, inplacev1.HookRunRunning, "HookNotStarted", "lab/INVALID:1")
	s.expect(restricted, inplacev1.HookRunRunning, "HookNotStarted", "violates PodSecurity")
	s.expect(homeless, inplacev1.HookRunFailed, "HookNotStarted", `namespaces "missing" not found`)

	s.Expect(theLab.Client.Delete(s.ctx, unpullable)).To(Succeed())
	s.Expect(theLab.Client.Delete(s.ctx, restricted)).To(Succeed())
	s.expectNoJobs()
}

// jobOnControlPlane cordons both nodes and taints the worker, which leaves what a cordoned cluster of one has.
func jobOnControlPlane(s *site) {
	patch := func(node, fields string) {
		s.Expect(s.Workload.Patch(s.ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node}},
			client.RawPatch(types.MergePatchType, []byte(`{"spec": {`+fields+`}}`)))).To(Succeed())
	}
	patch("cp1", `"unschedulable": true`)
	defer patch("cp1", `"unschedulable": null`)
	patch("w1", `"unschedulable": true, "taints": [{"key": "example.com/away", "effect": "NoSchedule"}]`)
	defer patch("w1", `"unschedulable": null, "taints": null`)

	s.expectIntact(strings.Join(s.succeeds(s.start(inplacev1.Hook{Name: "alone", Job: busybox(`printf %s "$INPLACE_CLUSTER_JSON"`)})), ""))

	own := metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "hook"}
	s.Expect(s.Workload.Create(s.ctx, &corev1.ServiceAccount{ObjectMeta: own})).To(Succeed())
	s.Expect(s.Workload.Create(s.ctx, &corev1.Secret{ObjectMeta: own, StringData: map[string]string{"WORD": "from"}})).To(Succeed())
	onNode := busybox("test -s /var/run/secrets/kubernetes.io/serviceaccount/token && echo $GREETING $WORD $INPLACE_NODE")
	onNode.ServiceAccountName, onNode.EnvFromSecret = own.Name, own.Name
	onNode.OnNode, onNode.Env = true, []inplacev1.HookVariable{{Name: "GREETING", Value: "hello"}}
	s.Expect(s.succeeds(s.start(inplacev1.Hook{Name: "on-node", Job: onNode}))).To(HaveExactElements("hello from w1"))
	s.expectNoJobs()
}

func evictedJob(s *site) {
	run := s.start(inplacev1.Hook{Name: "evicted", Job: busybox("sleep 1000")})
	var pods corev1.PodList
	running := func() ([]corev1.Pod, error) {
		err := s.Workload.List(s.ctx, &pods, client.HasLabels{inplacev1.HookLabel}, client.MatchingFields{"status.phase": "Running"})
		return pods.Items, err
	}
	s.Eventually(running).Should(HaveLen(1))
	first := pods.Items[0].DeepCopy()
	s.Expect(s.Workload.SubResource("eviction").Create(s.ctx, first, &policyv1.Eviction{})).To(Succeed())
	s.Eventually(running).Should(HaveExactElements(HaveField("Name", Not(Equal(first.Name)))))
	s.expect(run, inplacev1.HookRunRunning, "HookRunning")
	s.Expect(theLab.Client.Delete(s.ctx, run)).To(Succeed())
	s.expectNoJobs()
}

func (s *site) expectNoJobs() {
	s.t.Helper()
	for _, kind := range []metav1.TypeMeta{{APIVersion: batchv1.SchemeGroupVersion.String(), Kind: "JobList"}, {APIVersion: "v1", Kind: "PodList"}} {
		s.Eventually(func() ([]metav1.PartialObjectMetadata, error) {
			list := &metav1.PartialObjectMetadataList{TypeMeta: kind}
			err := s.Workload.List(s.ctx, list, client.HasLabels{inplacev1.HookLabel})
			return list.Items, err
		}).Should(BeEmpty())
	}
}
