package preflight

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

// maxNamedPods keeps the message within a condition's.
const maxNamedPods = 8

// UnreadyPods finds that more pods are not Ready than the policy allows.
func UnreadyPods(s *capi.Snapshot, pods workload.Pods, limit intstr.IntOrString) []plan.Finding {
	allowed, _ := intstr.GetScaledValueFromIntOrPercent(&limit, pods.Total, false) // Admission has checked it.
	if len(pods.Unready) <= allowed {
		return nil
	}
	named := strings.Join(pods.Unready[:min(len(pods.Unready), maxNamedPods)], ", ")
	if more := len(pods.Unready) - maxNamedPods; more > 0 {
		named += fmt.Sprintf(" and %d more", more)
	}
	var findings findings
	findings.add(plan.Wait, "UnreadyPods", capi.ID(s.Cluster),
		"has %d of %d pods not Ready, and the policy's maxUnreadyPods allows %d: %s. The upgrade goes on once enough of them are Ready or gone.",
		len(pods.Unready), pods.Total, allowed, named)
	return findings
}
