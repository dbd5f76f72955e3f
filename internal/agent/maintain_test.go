package agent_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// maintenance returns the two jobs that bring a node to m at the version that it has.
func (r *rig) maintenance(m job.Maintenance) (stage, maintain job.Job) {
	stage, maintain = r.job(job.Stage), r.job(job.Maintain)
	stage.Version, stage.Maintenance, stage.KeepsVersion = r.Installed()["kubelet"], m, true
	maintain.Version, maintain.Maintenance, maintain.Source = stage.Version, m, job.Source{}
	return stage, maintain
}

func TestNodeWithNothingDueIsLeftAlone(t *testing.T) {
	r := newRig(t, job.ControlPlane)
	stage, maintain := r.maintenance(job.Maintenance{})
	r.Expect(r.succeeds(stage).Facts.Chores).To(BeEmpty())
	r.Expect(r.mirror.count("kubeadm")).To(BeZero())
	r.Expect(r.succeeds(maintain).Changed).To(BeFalse())
	r.Expect(r.Changed()).To(BeFalse())
}
