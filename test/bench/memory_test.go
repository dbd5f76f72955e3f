//go:build bench

package bench

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
)

// sampleInterval can be long, since the kernel keeps each process's peak. Only the last moment of a job is
// missed, and by then the binaries are staged or the backup is made.
const sampleInterval = time.Second

// agentPeaks is the most resident memory, in bytes, that an agent has held in each kind of job.
type agentPeaks struct{ staging, upgrading atomic.Int64 }

// watchAgents can see the nodes' processes, because their PID namespaces are inside the lab's.
func watchAgents(ctx context.Context) *agentPeaks {
	peaks := &agentPeaks{}
	byJobPrefix := map[string]*atomic.Int64{"staging-": &peaks.staging, "upgrading-": &peaks.upgrading}
	go func() {
		// Reading every command line each time would be a load of its own. A new process is read twice, since it may
		// not have started its program yet.
		type sighting struct {
			looks int
			job   string
		}
		var seen map[string]sighting
		for ticks := time.Tick(sampleInterval); ctx.Err() == nil; <-ticks {
			processes, _ := filepath.Glob("/proc/[0-9]*")
			before := seen
			seen = map[string]sighting{}
			for _, process := range processes {
				s := before[process]
				if s.looks++; s.looks <= 2 {
					s.job = jobOf(process)
				}
				seen[process] = s
				for prefix, peak := range byJobPrefix {
					if strings.HasPrefix(s.job, prefix) {
						peak.Store(max(peak.Load(), peakMemory(process)))
					}
				}
			}
		}
	}()
	return peaks
}

// jobOf returns the ID of the job that a process runs, and nothing unless it is such an agent.
func jobOf(process string) string {
	line, _ := os.ReadFile(filepath.Join(process, "cmdline")) // It may have ended.
	program, id, _ := strings.Cut(string(line), "\x00run\x00")
	if !strings.HasPrefix(program, wire.AgentsDir) {
		return ""
	}
	return id
}

func peakMemory(process string) int64 {
	var kib int64
	_, _ = fmt.Sscan(procField(filepath.Join(process, "status"), "VmHWM"), &kib) // It may have ended.
	return kib << 10
}
