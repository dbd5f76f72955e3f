package addons

import (
	"fmt"
	"time"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

// NotRolledOutCheck is the reason of a rollout that has stalled, and the warning of one that cannot end.
const NotRolledOutCheck = "AddOnNotRolledOut"

// Rollout is how far an add-on's pods have come.
type Rollout struct {
	// Awaited says what is missing, and is "" if nothing is that waiting could bring.
	Awaited string

	// Progressed is when its newest pod was made.
	Progressed time.Time

	// Bearable is true if the add-on serves, and more drains would leave it serving.
	Bearable bool

	// Warnings say why it will not get further.
	Warnings []plan.Finding
}

// Judge goes by the pods, since the controllers' own counts never add up while a node is dead. excused tells the
// Nodes on which nothing is expected.
func Judge(addOn workload.AddOn, excused func(node string) bool) (r Rollout) {
	switch {
	case addOn.RolledOut:
		return r
	case addOn.Frozen != "":
		r.warn(addOn, fmt.Sprintf("%s, so its pods may not run %s yet. Roll them out yourself.", addOn.Frozen, addOn.Image))
		return r
	case addOn.Unnoticed:
		r.Awaited = "its controller has yet to see the change"
		return r
	}

	var (
		updated, lost, homeless int
		old, troubled           []workload.AddOnPod
	)
	for _, pod := range addOn.Pods {
		if pod.Created.After(r.Progressed) {
			r.Progressed = pod.Created
		}
		switch current := pod.Image == addOn.Image; {
		case pod.Node != "" && excused(pod.Node) && pod.Trouble != "":
			lost++
		case pod.Leaving:
		case current && pod.Trouble == "":
			updated++
		case current && pod.Node == "":
			homeless++
			troubled = append(troubled, pod)
		case current:
			troubled = append(troubled, pod)
		default:
			old = append(old, pod)
		}
	}
	// A DaemonSet's controller replaces no further pod while that many are unavailable.
	stuck := addOn.MaxUnavailable > 0 && lost >= addOn.MaxUnavailable
	// A small cluster may have no room for every replica.
	full := updated > 0 && len(old) == 0 && len(troubled) == homeless
	// A drain may evict CoreDNS's last old pod, and then there is only the new image.
	failing := addOn.ID == "Deployment/"+workload.CoreDNS && updated == 0 && len(troubled) > homeless
	r.Bearable = addOn.Available > 0 && !failing
	switch progress := fmt.Sprintf("%d of %d pods run %s", updated, addOn.Desired, addOn.Image); {
	case len(troubled) > 0 && !full:
		r.Awaited = fmt.Sprintf("%s, and Pod kube-system/%s %s", progress, troubled[0].Name, troubled[0].Trouble)
	case len(old) > 0 && stuck:
		r.warn(addOn, fmt.Sprintf("cannot roll out further while nodes are down: %s. It goes on by itself once they are repaired or deleted.", progress))
	case len(old) > 0:
		r.Awaited = fmt.Sprintf("%s, and Pod kube-system/%s still runs %s", progress, old[0].Name, old[0].Image)
	case updated+lost+homeless < addOn.Desired || (updated == 0 && addOn.Desired > 0):
		r.Awaited = progress
	}
	return r
}

// GiveUp turns the wait into a warning.
func (r *Rollout) GiveUp(addOn workload.AddOn) {
	r.warn(addOn, fmt.Sprintf("serves, but its rollout stands still: %s. The upgrade went on without it. Remove that obstacle.", r.Awaited))
	r.Awaited = ""
}

func (r *Rollout) warn(addOn workload.AddOn, message string) {
	r.Warnings = append(r.Warnings, plan.Finding{Severity: plan.Warning, Check: NotRolledOutCheck, Object: addOn.ID, Message: message})
}
