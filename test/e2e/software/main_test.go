//go:build e2e && e2efull

// Package software changes what real nodes have besides Kubernetes.
package software

import (
	"context"
	"log"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/artifacts"
)

const firstVersion, patchVersion, newContainerd = "v1.34.0", lab.NewVersion, "2.1.4"

var (
	theLab        *lab.Lab
	containerdDir string
)

func TestMain(m *testing.M) {
	// This builds it before the lab is closed off, and finds it in the cache afterwards.
	cache, err := artifacts.UserCache(log.Default())
	if err == nil {
		containerdDir, err = cache.Containerd(context.Background(), newContainerd)
	}
	if err != nil {
		log.Fatal(err)
	}
	lab.Main(m, lab.Options{Versions: []string{firstVersion, patchVersion}}, func(l *lab.Lab) { theLab = l })
}

// site is a test's own cluster, with the nodes cp1 and w1 at firstVersion.
type site struct {
	*lab.Cluster
	*WithT
	t       *testing.T
	ctx     context.Context
	before  lab.Snapshot
	catalog *inplacev1.ReleaseCatalog
}

func newSite(t *testing.T, transport lab.Transport) *site {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 40*time.Minute)
	t.Cleanup(cancel)
	s := &site{WithT: NewWithT(t), t: t, ctx: ctx}
	var err error
	s.Cluster, err = theLab.CreateCluster(ctx, lab.ClusterSpec{
		Namespace: strings.ToLower(t.Name()), Name: "edge", Version: firstVersion, ControlPlanes: 1, Workers: 1, Transport: transport,
	})
	s.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
		defer cancel()
		s.Expect(s.Delete(ctx)).To(Succeed())
	})
	s.before, err = s.Snapshot(ctx)
	s.Expect(err).NotTo(HaveOccurred())
	return s
}

// request lists software for a version in the catalog, and asks for that version.
func (s *site) request(name, version string, software inplacev1.Software) *inplacev1.ClusterUpgrade {
	s.t.Helper()
	release := inplacev1.Release{Version: inplacev1.FullVersion(version), Software: software}
	if s.catalog == nil {
		s.catalog = &inplacev1.ReleaseCatalog{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "releases"}}
		s.catalog.Spec.Releases = []inplacev1.Release{release}
		s.Expect(theLab.Client.Create(s.ctx, s.catalog)).To(Succeed())
	} else {
		patch := client.MergeFrom(s.catalog.DeepCopy())
		others := slices.DeleteFunc(s.catalog.Spec.Releases, func(r inplacev1.Release) bool { return r.Version == release.Version })
		s.catalog.Spec.Releases = slices.Concat(others, []inplacev1.Release{release})
		s.Expect(theLab.Client.Patch(s.ctx, s.catalog, patch)).To(Succeed())
	}
	upgrade := &inplacev1.ClusterUpgrade{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: name},
		Spec:       inplacev1.ClusterUpgradeSpec{ClusterName: s.Name, Version: version},
	}
	s.Expect(theLab.Client.Create(s.ctx, upgrade)).To(Succeed())
	return upgrade
}

// turns returns the MachineUpgrades of a request that have changed their node.
func (s *site) turns(upgrade *inplacev1.ClusterUpgrade) []inplacev1.MachineUpgrade {
	s.t.Helper()
	all, err := s.MachineUpgrades(s.ctx)
	s.Expect(err).NotTo(HaveOccurred())
	return slices.DeleteFunc(all, func(m inplacev1.MachineUpgrade) bool {
		return !metav1.IsControlledBy(&m, upgrade) || !m.Status.NodeChanged
	})
}
