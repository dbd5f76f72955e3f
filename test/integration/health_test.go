package integration

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

// healthCheckRound is longer than a MachineHealthCheck takes to notice: it looks at most every 15 seconds.
const healthCheckRound = 20 * time.Second

func impatientHealthCheck(o *lab.Objects) {
	o.Others = append(o.Others, &clusterv1.MachineHealthCheck{
		ObjectMeta: metav1.ObjectMeta{Namespace: o.Cluster.Namespace, Name: o.Cluster.Name},
		Spec: clusterv1.MachineHealthCheckSpec{
			ClusterName: o.Cluster.Name,
			Selector:    metav1.LabelSelector{MatchLabels: map[string]string{clusterv1.MachineDeploymentNameLabel: o.MachineDeployment.Name}},
			Checks: clusterv1.MachineHealthCheckChecks{UnhealthyNodeConditions: []clusterv1.UnhealthyNodeCondition{
				{Type: corev1.NodeReady, Status: corev1.ConditionFalse, TimeoutSeconds: ptr.To[int32](3)},
			}},
		},
	})
}

func TestANodeThatIsNotReadyAtTheHandBackIsNotRemediated(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, 3, impatientHealthCheck)
	reached, release := c.gate(c.nodes("cp")[2])
	c.request(nextPatch)
	reached()

	c.must(c.Host("w1").SetNodeReady(false))
	release()
	c.expectWaiting("NodeUnhealthy", "Node w1")
	c.throughout(healthCheckRound, c.nothingReplaced)

	c.must(c.Host("w1").SetNodeReady(true))
	c.expectUpgraded(nextPatch)
}
