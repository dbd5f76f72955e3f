package sim_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

var theLab *lab.Lab

func TestMain(m *testing.M) {
	lab.Main(m, lab.Options{Simulated: true, WithoutManager: true}, func(l *lab.Lab) { theLab = l })
}

// The simulation is of use only if Cluster API, left to itself, does on it what it does on real nodes.
func TestOrdinaryRolloutReplacesEveryMachine(t *testing.T) {
	for name, hop := range map[string]struct{ from, to string }{
		"gate-added":   {"v1.30.3", "v1.31.4"},
		"gate-removed": {"v1.35.2", "v1.36.1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := NewWithT(t)
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
			defer cancel()
			cluster, err := theLab.CreateCluster(ctx, lab.ClusterSpec{Namespace: name, Name: "c", Version: hop.from, ControlPlanes: 1, Workers: 1})
			g.Expect(err).NotTo(HaveOccurred())

			pod := &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"},
				Spec:       corev1.PodSpec{NodeName: "w1", Containers: []corev1.Container{{Name: "web", Image: "web"}}},
			}
			g.Expect(cluster.Workload.Create(ctx, pod)).To(Succeed())
			g.Expect(cluster.Workload.SubResource("eviction").Create(ctx, pod, &policyv1.Eviction{})).To(Succeed())
			g.Eventually(func() error { return cluster.Workload.Get(ctx, client.ObjectKeyFromObject(pod), pod) }).
				WithContext(ctx).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))

			spec := `{"spec": {"version": "` + hop.to + `"}}`
			g.Expect(theLab.Client.Patch(ctx, cluster.Created.ControlPlane, client.RawPatch(types.MergePatchType, []byte(spec)))).To(Succeed())
			spec = `{"spec": {"template": ` + spec + `}}`
			g.Expect(theLab.Client.Patch(ctx, cluster.Created.MachineDeployment, client.RawPatch(types.MergePatchType, []byte(spec)))).To(Succeed())
			g.Expect(theLab.Eventually(ctx, func(ctx context.Context) error { return cluster.CheckVersion(ctx, hop.to) })).To(Succeed())

			for before, after := range map[string]string{"cp1": "cp2", "w1": "w2"} {
				g.Expect(cluster.Host(before)).To(BeNil())
				g.Expect(cluster.Host(after).Running()).To(HaveEach(hop.to))
			}
			g.Expect(cluster.Delete(ctx)).To(Succeed())
		})
	}
}
