//go:build bench

// Package planning measures how planning from saved objects grows with a cluster's size.
package planning

import (
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/offline"
)

const (
	small, large = 500, 5000
	rounds       = 3

	maxRatio = 12
	maxMiB   = 300
)

var request = inplacev1.ClusterUpgradeSpec{Version: "v1.34.3", Via: []string{"v1.31.4", "v1.32.3", "v1.33.4"}}

// BenchmarkCommand runs the plugin itself. It comes first, while this process is still small.
func BenchmarkCommand(b *testing.B) {
	plugin := filepath.Join(b.TempDir(), "clusterctl-inplace")
	out, err := exec.Command("go", "build", "-o", plugin, "../../../cmd/clusterctl-inplace").CombinedOutput()
	NewWithT(b).Expect(err).NotTo(HaveOccurred(), string(out))

	for _, format := range []string{"yaml", "json"} {
		b.Run(format, func(b *testing.B) {
			files, peak := map[int]string{small: save(b, small, format), large: save(b, large, format)}, 0.0
			ratio := compare(b, func(machines int) time.Duration {
				command := exec.Command(plugin, "plan", "-f", files[machines], "--to", request.Version, "--via", strings.Join(request.Via, ","), "-o", "json")
				command.Stderr = os.Stderr
				out, err := command.Output()
				NewWithT(b).Expect(err).NotTo(HaveOccurred())
				var status inplacev1.ClusterUpgradeStatus
				NewWithT(b).Expect(json.Unmarshal(out, &struct{ Hops *[]inplacev1.Hop }{&status.Hops})).To(Succeed())
				expectWholePlan(b, status, machines)

				usage := command.ProcessState.SysUsage().(*syscall.Rusage)
				peak = max(peak, mebibytes(usage))
				return processorTime(usage)
			})
			if ratio > maxRatio {
				b.Errorf("%d Machines cost %.1f times as much as %d, and may cost %d times", large, ratio, small, maxRatio)
			}
			info, err := os.Stat(files[large])
			NewWithT(b).Expect(err).NotTo(HaveOccurred())
			b.ReportMetric(float64(info.Size())/(1<<20), "file-MiB")
			if b.ReportMetric(peak, "peak-MiB"); peak >= maxMiB {
				b.Errorf("planning %d Machines has taken %.0f MiB, and must stay under %d", large, peak, maxMiB)
			}
		})
	}
}

// BenchmarkPlan leaves out the start of the program and the parsing, which would hide how the rest grows. It takes
// milliseconds and varies by a tenth, so it is held to no limit.
func BenchmarkPlan(b *testing.B) {
	// Ten small clusters stand against one large one. A single one, planned again and again, would stay in the
	// processor's cache, which it does not in a real run.
	read := map[int][]*offline.Objects{}
	for _, machines := range []int{small, large} {
		file := save(b, machines, "yaml")
		for range large / machines {
			objects, err := offline.Read([]string{file}, nil)
			NewWithT(b).Expect(err).NotTo(HaveOccurred())
			read[machines] = append(read[machines], objects)
		}
	}
	compare(b, func(machines int) time.Duration {
		turns := slices.Repeat(read[machines], 20)
		runtime.GC()
		before := ownTime(b)
		for _, objects := range turns {
			result, err := objects.Plan("", request, time.Now())
			NewWithT(b).Expect(err).NotTo(HaveOccurred())
			expectWholePlan(b, result.Status, machines)
		}
		return (ownTime(b) - before) / time.Duration(len(turns))
	})
}

// compare measures the two sizes in turn, and reports the round with the median ratio.
func compare(b *testing.B, measure func(machines int) time.Duration) (ratio float64) {
	type round struct{ small, large, ratio float64 }
	var all []round
	for range rounds {
		r := round{small: measure(small).Seconds(), large: measure(large).Seconds()}
		r.ratio = r.large / r.small
		b.Logf("%d Machines: %.4f s, %d Machines: %.4f s, ratio %.1f", small, r.small, large, r.large, r.ratio)
		all = append(all, r)
	}
	slices.SortFunc(all, func(a, b round) int { return cmp.Compare(a.ratio, b.ratio) })
	median := all[rounds/2]
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median.small, "small-cpu-s")
	b.ReportMetric(median.large, "large-cpu-s")
	b.ReportMetric(median.ratio, "ratio")
	return median.ratio
}

// expectWholePlan wants each of the three control-plane machines upgraded four times, and each worker twice.
func expectWholePlan(b *testing.B, status inplacev1.ClusterUpgradeStatus, machines int) {
	var upgrades int
	for _, hop := range status.Hops {
		upgrades += len(hop.Machines)
	}
	NewWithT(b).Expect(upgrades).To(Equal(3*4 + (machines-3)*2))
}

func ownTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	NewWithT(b).Expect(syscall.Getrusage(syscall.RUSAGE_SELF, &usage)).To(Succeed())
	return processorTime(&usage)
}

func processorTime(usage *syscall.Rusage) time.Duration {
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// mebibytes is the peak of resident memory, which macOS gives in bytes and Linux in KiB.
func mebibytes(usage *syscall.Rusage) float64 {
	if runtime.GOOS == "darwin" {
		return float64(usage.Maxrss) / (1 << 20)
	}
	return float64(usage.Maxrss) / (1 << 10)
}
