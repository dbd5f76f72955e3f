//go:build bench

// Package idle counts what a cluster with nothing due costs. Nodes are simulated, so it needs no root.
package idle

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

var (
	period = flag.Duration("period", 2*time.Minute, "how long to watch; the manager is killed half-way")

	theLab *lab.Lab
)

func TestMain(m *testing.M) {
	lab.Main(m, lab.Options{Simulated: true}, func(l *lab.Lab) { theLab = l })
}

// BenchmarkIdle watches a cluster that has certificates, software and automatic updates turned on, and is up to date.
func BenchmarkIdle(b *testing.B) {
	g := NewWithT(b)
	ctx, cancel := context.WithTimeout(b.Context(), *period+15*time.Minute)
	defer cancel()

	const version, containerd = lab.OldVersion, "2.2.1"
	catalog := &inplacev1.ReleaseCatalog{ObjectMeta: metav1.ObjectMeta{Namespace: "idle", Name: "c"}, Spec: inplacev1.ReleaseCatalogSpec{
		Releases: []inplacev1.Release{{Version: version, Software: inplacev1.Software{
			Containerd: theLab.Mirror.Publish(job.Containerd, containerd, pretend.ProgramRelease(job.Containerd, containerd)),
		}}},
		Updates: []inplacev1.UpdateRule{{From: "1.33.*", To: version, Automatic: inplacev1.AutomaticControlPlaneAndWorkers}},
	}}
	cluster, err := theLab.CreateCluster(ctx, lab.ClusterSpec{Namespace: "idle", Name: "c", Version: version, ControlPlanes: 3, Workers: 2, Edit: func(o *lab.Objects) {
		o.Policy.Spec.AutoUpdate, o.Policy.Spec.Certificates, o.Others = true, &inplacev1.CertificatePolicy{}, []client.Object{catalog}
	}})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(cluster.RequestUpgrade(ctx, version)).To(Succeed())
	g.Expect(cluster.WaitForUpgrade(ctx, version, b.Logf)).To(Succeed())

	var (
		mu     sync.Mutex
		writes []string
	)
	defer theLab.InterceptManagerWrites(func(write *http.Request, send func() int) bool {
		if send(); strings.Contains(write.URL.Path, "/namespaces/idle/") {
			mu.Lock()
			defer mu.Unlock()
			writes = append(writes, write.Method+" "+write.URL.Path)
		}
		return true
	})()
	take := func() (taken []string) {
		mu.Lock()
		defer mu.Unlock()
		taken, writes = writes, nil
		return taken
	}
	jobs := func() (all []string) {
		for _, node := range []string{"cp1", "cp2", "cp3", "w1", "w2"} {
			entries, err := os.ReadDir(cluster.Host(node).Path(wire.StateDir + "/jobs"))
			g.Expect(err).NotTo(HaveOccurred())
			for _, entry := range entries {
				all = append(all, node+"/"+entry.Name())
			}
		}
		return all
	}
	// The record of the upgrade is saved just after its end.
	g.Eventually(take).WithContext(ctx).WithPolling(15 * time.Second).MustPassRepeatedly(2).Should(BeEmpty())
	before := jobs()

	time.Sleep(*period / 2)
	theLab.KillManager()
	time.Sleep(*period / 2)
	written, visits := take(), slices.DeleteFunc(jobs(), func(id string) bool { return slices.Contains(before, id) })

	// The same instruments must see what is due.
	g.Expect(cluster.Host("cp1").ShortenCertificates(time.Now().AddDate(0, 0, 10), "apiserver")).To(Succeed())
	g.Expect(theLab.Client.Patch(ctx, cluster.Created.Policy, client.RawPatch("application/merge-patch+json", []byte(`{"spec": {"certificates": {"renewBefore": "721h"}}}`)))).To(Succeed())
	g.Eventually(take).WithContext(ctx).WithPolling(time.Second).ShouldNot(BeEmpty())
	g.Expect(jobs()).To(ContainElement(Not(BeElementOf(append(before, visits...)))))

	fmt.Printf("\nIn %s with nothing due, and a restart of the manager: %d writes %v, and %d visits to nodes %v.\n\n", *period, len(written), written, len(visits), visits)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(len(written)), "writes")
	b.ReportMetric(float64(len(visits)), "visits")
	g.Expect(written).To(BeEmpty())
	g.Expect(visits).To(BeEmpty())
}
