//go:build e2efull

package preflight

import (
	"cmp"
	"context"
	"log"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/artifacts"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// The releases that the lab has, and the etcd of those between which its minor changes.
var (
	realReleases = []string{"v1.30.3", "v1.31.4", "v1.32.3", "v1.33.4", "v1.34.3"}
	realEtcd     = map[string]string{"v1.33.4": "v3.5.21", "v1.34.3": "v3.6.5"}
)

// release runs the real binaries of one version. None is given enough to start serving.
type release struct {
	t       *testing.T
	version string
}

func (r release) run(c component, args ...string) string {
	r.t.Helper()
	g := NewWithT(r.t)
	cache, err := artifacts.UserCache(log.New(os.Stderr, "", 0))
	g.Expect(err).NotTo(HaveOccurred())
	var path string
	if c == etcd {
		path, err = cache.Etcd(r.t.Context(), realEtcd[r.version])
	} else {
		path, err = cache.Kubernetes(r.t.Context(), r.version, string(c))
	}
	g.Expect(err).NotTo(HaveOccurred())

	ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, path, args...)
	command.Env, command.Dir = []string{}, r.t.TempDir()
	output, _ := command.CombinedOutput() // Most are meant to fail.
	g.Expect(ctx.Err()).NotTo(HaveOccurred())
	g.Expect(output).NotTo(BeEmpty())
	return string(output)
}

func (r release) listed(c component, pattern string) []string {
	var found []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(r.run(c, "--help"), -1) {
		found = append(found, match[1])
	}
	NewWithT(r.t).Expect(found).NotTo(BeEmpty())
	return found
}

func (r release) flags(c component) []string { return r.listed(c, `(?m)^ {2,6}(?:-\w, )?--([\w-]+)`) }

// gates leaves out the locked ones, as the help does.
func (r release) gates() []string { return r.listed(apiServer, `(\w+)=true\|false \(`) }

func (r release) plugins() []string {
	return strings.Split(r.listed(apiServer, `list of admission plugins: ([\w, ]+)\.`)[0], ", ")
}

// hasFlag also finds the deprecated ones, which the help hides.
func (r release) hasFlag(c component, flag string) bool {
	output := r.run(c, "--"+flag+"=1", "--help")
	return !strings.Contains(output, "unknown flag: --"+flag) && !strings.Contains(output, "flag provided but not defined: -"+flag)
}

// validate returns the API server's complaints, among which is always that it has no etcd.
func (r release) validate(arg string) string {
	return r.run(apiServer, "--cert-dir=.", "--advertise-address=127.0.0.1", arg)
}

func betweenRealReleases(t *testing.T, test func(g Gomega, before, after release, removed removals)) {
	for i, after := range realReleases[1:] {
		t.Run(after, func(t *testing.T) {
			test(NewWithT(t), release{t, realReleases[i]}, release{t, after}, removedIn[version.MustParse(after).Minor()])
		})
	}
}

func TestFullRemovedFlagsAreThoseOfTheRealBinaries(t *testing.T) {
	betweenRealReleases(t, func(g Gomega, before, after release, removed removals) {
		for _, c := range []component{apiServer, controllerManager, scheduler, kubelet, etcd} {
			if c == etcd && (realEtcd[before.version] == "" || realEtcd[after.version] == "") {
				continue
			}
			for flag := range strings.FieldsSeq(string(removed.flags[c])) {
				if !strings.HasSuffix(flag, "*") {
					g.Expect(before.hasFlag(c, flag)).To(BeTrue(), "%s --%s was not there before", c, flag)
					g.Expect(after.hasFlag(c, flag)).To(BeFalse(), "%s --%s is still there", c, flag)
				}
			}
			left := after.flags(c)
			for _, flag := range before.flags(c) {
				g.Expect(removed.flags[c].has(flag)).To(Equal(!slices.Contains(left, flag) && !after.hasFlag(c, flag)), "whether %s --%s is removed", c, flag)
			}
		}
	})
}

func TestFullRemovedGatesAreThoseOfTheRealBinaries(t *testing.T) {
	betweenRealReleases(t, func(g Gomega, before, after release, removed removals) {
		const unknown, locked = "unrecognized feature gate", "feature is locked"
		for _, row := range []struct {
			gates            names
			value, complaint string
		}{{removed.gates, "true", unknown}, {removed.lockedOn, "false", locked}, {removed.lockedOff, "true", locked}} {
			for gate := range strings.FieldsSeq(string(row.gates)) {
				arg := "--feature-gates=" + gate + "=" + row.value
				g.Expect(before.validate(arg)).NotTo(Or(ContainSubstring(unknown), ContainSubstring(row.complaint)), arg)
				g.Expect(after.validate(arg)).To(ContainSubstring(row.complaint), arg)
			}
		}

		// What was locked earlier is in no help, and has to be tried.
		candidates, left := before.gates(), after.gates()
		for minor := uint64(firstKnownMinor); minor < version.MustParse(after.version).Minor(); minor++ {
			candidates = append(candidates, strings.Fields(string(removedIn[minor].lockedOn+" "+removedIn[minor].lockedOff))...)
		}
		for _, gate := range candidates {
			if slices.Contains(left, gate) || (removed.gates + " " + removed.lockedOn + " " + removed.lockedOff).has(gate) {
				continue
			}
			for _, arg := range []string{"--feature-gates=" + gate + "=true", "--feature-gates=" + gate + "=false"} {
				complaint := regexp.MustCompile(unknown + "|" + locked).FindString
				g.Expect(complaint(after.validate(arg))).To(Equal(complaint(before.validate(arg))), "%s is missing from the table", arg)
			}
		}
	})
}

func TestFullRemovedPluginsAreThoseOfTheRealBinaries(t *testing.T) {
	betweenRealReleases(t, func(g Gomega, before, after release, removed removals) {
		left := after.plugins()
		gone := slices.DeleteFunc(before.plugins(), func(plugin string) bool { return slices.Contains(left, plugin) })
		g.Expect(gone).To(ConsistOf(strings.Fields(string(removed.plugins))))
	})
}

func TestFullKubeadmsCoreDNSIsThatOfTheRealBinaries(t *testing.T) {
	for _, v := range realReleases {
		tag, _ := KubeadmsCoreDNS(version.MustParse(v))
		NewWithT(t).Expect(release{t, v}.run("kubeadm", "config", "images", "list", "--kubernetes-version="+v)).To(ContainSubstring("/coredns:" + cmp.Or(tag, "unknown") + "\n"))
	}
}
