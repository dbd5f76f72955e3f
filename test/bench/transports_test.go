//go:build bench

// Package bench measures upgrades of real nodes. It needs root on Linux. It reports figures beside their
// targets and fails on none, since they depend on the machine and on what else it does.
package bench

import (
	"context"
	"log"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

const mebibyte = 1 << 20

var theLab *lab.Lab

func TestMain(m *testing.M) {
	lab.Main(m, lab.Options{}, func(l *lab.Lab) { theLab = l })
}

// BenchmarkTransports upgrades identical clusters by SSH and by pod, one after the other.
func BenchmarkTransports(b *testing.B) {
	g := NewWithT(b)
	peaks, backup := watchAgents(b.Context()), &backupCost{}
	var bySSH, byPod time.Duration
	for b.Loop() {
		bySSH += timeUpgrade(b, lab.SSH, backup)
		byPod += timeUpgrade(b, lab.Pod, backup)
	}
	agent, err := os.Stat(theLab.Dir.Binary("inplace-agent"))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(peaks.staging.Load()).NotTo(BeZero(), "no agent was seen staging")
	g.Expect(peaks.upgrading.Load()).NotTo(BeZero(), "no agent was seen upgrading")

	b.ReportMetric(0, "ns/op") // It would include creating the clusters.
	b.ReportMetric(bySSH.Seconds()/float64(b.N), "ssh-s")
	b.ReportMetric(byPod.Seconds()/float64(b.N), "pod-s")
	b.ReportMetric(byPod.Seconds()/bySSH.Seconds(), "pod/ssh")
	b.ReportMetric(float64(theLab.ManagerPeakMemory())/mebibyte, "manager-peak-MiB")
	b.ReportMetric(float64(agent.Size())/mebibyte, "agent-size-MiB")
	b.ReportMetric(float64(peaks.staging.Load())/mebibyte, "agent-peak-MiB")
	b.ReportMetric(100*backup.saving.Seconds()/backup.rest.Seconds(), "backup-%")
	b.ReportMetric(float64(backup.bytes)/mebibyte, "backup-MiB")
	b.ReportMetric(float64(peaks.upgrading.Load())/mebibyte, "upgrade-peak-MiB")
	b.Log("Targets: pod/ssh at most 1.15, agent-size-MiB under 20, agent-peak-MiB under 50, backup-% under 10, upgrade-peak-MiB under 50")
}

// timeUpgrade returns the time from the annotation to the condition Succeeded, for a new cluster of one
// control-plane node and one worker. Its nodes have neither the agent nor any binary or image of the new version.
func timeUpgrade(b *testing.B, transport lab.Transport, backup *backupCost) time.Duration {
	b.Helper()
	g := NewWithT(b)
	ctx, cancel := context.WithTimeout(b.Context(), 25*time.Minute)
	defer cancel()
	cluster, err := theLab.CreateCluster(ctx, lab.ClusterSpec{
		Namespace: "by-" + string(transport) + "-" + rand.String(5), Name: "bench",
		Version: lab.OldVersion, ControlPlanes: 1, Workers: 1, Transport: transport,
	})
	g.Expect(err).NotTo(HaveOccurred())
	before, err := cluster.Snapshot(ctx)
	g.Expect(err).NotTo(HaveOccurred())

	start := time.Now()
	g.Expect(cluster.RequestUpgrade(ctx, lab.NewVersion)).To(Succeed())
	g.Expect(cluster.WaitForUpgrade(ctx, lab.NewVersion, log.Printf)).To(Succeed())
	took := time.Since(start)

	load, err := os.ReadFile("/proc/loadavg")
	g.Expect(err).NotTo(HaveOccurred())
	b.Logf("By %s: %s, with load averages of %s on %d cores", transport, took.Round(time.Second), strings.Fields(string(load))[:3], runtime.NumCPU())

	// Only an upgrade that worked has a time.
	g.Eventually(cluster.CheckUpgraded, 2*time.Minute, time.Second).WithArguments(ctx, before, lab.NewVersion).Should(Succeed())
	backup.add(ctx, b, cluster, "cp1")
	g.Expect(cluster.Delete(ctx)).To(Succeed())
	return took
}
