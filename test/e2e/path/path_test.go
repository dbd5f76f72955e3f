//go:build e2e && e2efull

package path

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// The worker skips from 1.30 to 1.33.
func TestOneAnnotationGoesFourMinors(t *testing.T) {
	s := newSite(t, 1)
	start := time.Now()
	s.Expect(s.RequestUpgrade(s.ctx, v34)).To(Succeed())
	s.Expect(s.WaitForUpgrade(s.ctx, v34, t.Logf)).To(Succeed())
	t.Logf("The upgrade took %s", time.Since(start).Round(time.Second))

	s.expectUpgraded()
	s.Expect(s.wayOf("cp1")).To(Equal([]string{v31, v32, v33, v34}))
	s.Expect(s.wayOf("w1")).To(Equal([]string{v33, v34}))
}

// These are from 1.30 to 1.32, from 1.31 to 1.33 and to 1.34, and from 1.32 to 1.34.
func TestEveryOtherSkipOfAWorker(t *testing.T) {
	s := newSite(t, 3)
	for _, step := range []struct {
		version string
		skip    []string
	}{{v31, []string{"w1"}}, {v32, []string{"w2", "w3"}}, {v33, []string{"w1", "w3"}}, {v34, nil}} {
		spec := inplacev1.ClusterUpgradeSpec{Version: step.version}
		for _, node := range step.skip {
			machine, err := s.MachineOf(s.ctx, node)
			s.Expect(err).NotTo(HaveOccurred())
			spec.Skip = append(spec.Skip, machine.Name)
		}
		s.submit(step.version, spec)
		s.Expect(s.WaitForUpgrade(s.ctx, step.version, t.Logf)).To(Succeed())
	}

	s.expectUpgraded()
	s.Expect(s.wayOf("w1")).To(Equal([]string{v32, v34}))
	s.Expect(s.wayOf("w2")).To(Equal([]string{v31, v33, v34}))
	s.Expect(s.wayOf("w3")).To(Equal([]string{v31, v34}))
}
