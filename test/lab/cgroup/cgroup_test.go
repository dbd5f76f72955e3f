package cgroup

import (
	"slices"
	"testing"

	. "github.com/onsi/gomega"
)

func TestALabStaysBelowItsOwnCgroups(t *testing.T) {
	for name, host := range map[string]struct {
		membership string
		mounted    []string
		want       []string
		unified    bool
	}{
		"v2": {
			membership: "0::/system.slice/run.scope\n",
			mounted:    []string{Root},
			want:       []string{Root + "/system.slice/run.scope/lab"},
			unified:    true,
		},
		"v2 with a named hierarchy that is mounted elsewhere": {
			membership: "1:name=vpn:/\n0::/run.scope\n",
			mounted:    []string{Root},
			want:       []string{Root + "/run.scope/lab"},
			unified:    true,
		},
		"hybrid": {
			membership: "3:cpu,cpuacct:/\n2:memory:/job\n1:name=systemd:/a:b\n0::/\n",
			mounted:    []string{Root + "/cpu,cpuacct", Root + "/memory", Root + "/systemd", Root + "/unified"},
			want:       []string{Root + "/cpu,cpuacct/lab", Root + "/memory/job/lab", Root + "/systemd/a:b/lab", Root + "/unified/lab"},
		},
		"v1": {
			membership: "1:memory:/job\n0::/\n",
			mounted:    []string{Root + "/memory"},
			want:       []string{Root + "/memory/job/lab"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			group := parse(host.membership, func(dir string) bool { return slices.Contains(host.mounted, dir) }).Child("lab")
			var dirs []string
			for _, member := range group {
				dirs = append(dirs, member.Dir())
			}
			g.Expect(dirs).To(Equal(host.want))
			g.Expect(group.Unified()).To(Equal(host.unified))
		})
	}
}
