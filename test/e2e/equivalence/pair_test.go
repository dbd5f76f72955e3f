//go:build e2e && e2efull

package equivalence

import (
	"context"
	"encoding/json"
	stderrors "errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/pkg/errors"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

// turnTimeout is for creating, upgrading or deleting both copies on a busy machine.
const turnTimeout = 30 * time.Minute

// pair is the two copies of a cluster. One of them is missing while Stock's states are recorded or replayed.
type pair struct {
	copies []*clusterCopy
	// name tells its records from those of other clusters, and of this one when it starts at another version.
	name           string
	customisations map[string][]string
}

// compareMethods creates two copies of a cluster at the first version, takes them to each later one, and compares
// them at every version. The spec lacks only its namespace and its version.
func compareMethods(t *testing.T, spec lab.ClusterSpec, versions []string, customisations map[string][]string) {
	t.Helper()
	spec.Version = versions[0]
	p := &pair{name: spec.Name + "-" + spec.Version, customisations: customisations}
	if *replay == "" {
		p.copies = append(p.copies, &clusterCopy{method: inplacev1.MethodStock})
	}
	if *record == "" {
		p.copies = append(p.copies, &clusterCopy{method: inplacev1.MethodOneRestart})
	}
	t.Cleanup(func() {
		NewWithT(t).Expect(p.together(context.Background(), func(ctx context.Context, c *clusterCopy) error {
			if c.Cluster == nil {
				return nil
			}
			return c.Delete(ctx)
		})).To(Succeed())
	})

	NewWithT(t).Expect(p.together(t.Context(), func(ctx context.Context, c *clusterCopy) error {
		own := spec
		own.Namespace = spec.Name + "-" + strings.ToLower(string(c.method))
		return c.create(ctx, own)
	})).To(Succeed())
	// A difference that is there from the start is not the methods' doing.
	p.expectAlike(t, spec.Version)

	for i, version := range versions[1:] {
		upgraded := false
		t.Run(versions[i]+" to "+version, func(t *testing.T) {
			NewWithT(t).Expect(p.together(t.Context(), func(ctx context.Context, c *clusterCopy) error { return c.upgrade(ctx, version) })).To(Succeed())
			upgraded = true
			p.expectAlike(t, version)
			for _, c := range p.copies {
				c.expectHopShows(t)
				c.expectOwnMethod(t, version)
			}
		})
		// Each hop starts where the last one ended. A difference need not hide those of later hops.
		if !upgraded {
			t.Fatalf("The chain ends before %s. A hop cannot run alone: -equivalence.from starts at a later version.", version)
		}
	}
}

// together does the same to both copies, side by side.
func (p *pair) together(ctx context.Context, do func(context.Context, *clusterCopy) error) error {
	ctx, cancel := context.WithTimeout(ctx, turnTimeout)
	defer cancel()
	problems := make([]error, len(p.copies))
	var running sync.WaitGroup
	for i, c := range p.copies {
		running.Go(func() { problems[i] = errors.WithMessagef(do(ctx, c), "the copy for %s", c.method) })
	}
	running.Wait()
	return stderrors.Join(problems...)
}

func (p *pair) expectAlike(t *testing.T, version string) {
	t.Helper()
	g := NewWithT(t)
	file := func(dir string, method inplacev1.Method) string {
		return filepath.Join(dir, p.name+"_at_"+version+"_"+string(method)+".json")
	}
	states := map[inplacev1.Method]state{}
	for _, c := range p.copies {
		s := c.after.since(c.before)
		states[c.method] = s
		g.Expect(s.save(file(theLab.Dir.Logs(), c.method))).To(Succeed())
		for part, settings := range p.customisations {
			for _, setting := range settings {
				if !strings.Contains(s[part], setting) {
					t.Errorf("With %s at %s, %s lacks %q:\n%s", c.method, version, part, setting, s[part])
				}
			}
		}
	}

	stock := states[inplacev1.MethodStock]
	if *record != "" {
		g.Expect(stock.save(file(*record, inplacev1.MethodStock))).To(Succeed())
		t.Logf("Recorded %d parts at %s, and compared none", len(stock), version)
		return
	}
	if *replay != "" {
		g.Expect(stock.load(file(*replay, inplacev1.MethodStock))).To(Succeed())
	}
	for _, difference := range differences(stock, states[inplacev1.MethodOneRestart]) {
		t.Errorf("At %s, with Stock first and OneRestart second, %s", version, difference)
	}
	t.Logf("Compared %d parts at %s", len(stock), version)
}

// changedByEveryHop has a part of each kind that a hop is sure to change.
var changedByEveryHop = []string{
	"cp1 /etc/kubernetes/manifests/kube-apiserver.yaml",
	"cp1 /etc/kubernetes/pki/apiserver.crt renewal",
	"cp1 /etc/kubernetes/admin.conf certificate of kubernetes-admin renewal",
	"cp1 binaries",
	"ConfigMap kube-system/kubeadm-config ClusterConfiguration",
	"DaemonSet kube-system/kube-proxy",
}

// expectHopShows proves that the comparison sees what an upgrade does.
func (c *clusterCopy) expectHopShows(t *testing.T) {
	t.Helper()
	before, after := c.before.state, c.after.since(c.before)
	for _, part := range changedByEveryHop {
		if len(differences(state{part: before[part]}, state{part: after[part]})) == 0 {
			t.Errorf("With %s, the comparison finds %s the same before and after the hop", c.method, part)
		}
	}
}

// expectOwnMethod proves that the copies were not upgraded in the same way.
func (c *clusterCopy) expectOwnMethod(t *testing.T, version string) {
	t.Helper()
	g := NewWithT(t)
	upgrades, err := c.MachineUpgrades(t.Context())
	g.Expect(err).NotTo(HaveOccurred())
	upgrades = slices.DeleteFunc(upgrades, func(u inplacev1.MachineUpgrade) bool { return u.Spec.Version != version })
	g.Expect(upgrades).To(HaveLen(len(c.nodes)))
	for _, upgrade := range upgrades {
		node := upgrade.Spec.NodeName
		starts, err := c.containerStarts(t.Context(), node, c.hopStart)
		g.Expect(err).NotTo(HaveOccurred())
		t.Logf("With %s, %s started the containers %v, and had the warnings %v", c.method, node, starts, upgrade.Status.Warnings)
		if upgrade.Status.Method != c.method {
			t.Errorf("The policy asks for %s, and MachineUpgrade %s has the method %q", c.method, upgrade.Name, upgrade.Status.Method)
		}
		for _, component := range components {
			if c.method == inplacev1.MethodOneRestart && starts[component] != 1 {
				t.Errorf("With %s, %s started %s %d times", c.method, node, component, starts[component])
			}
		}
	}
}

func (s state) save(path string) error {
	data, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return errors.WithStack(err)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return errors.WithStack(err)
	}
	return errors.WithStack(os.WriteFile(path, data, 0o600))
}

func (s *state) load(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return errors.Wrap(err, "reading Stock's state; save it with -equivalence.record and the same -equivalence.from")
	}
	return errors.Wrapf(json.Unmarshal(data, s), "reading %s", path)
}
