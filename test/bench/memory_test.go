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
// missed, and by then the binaries are staged.
const sampleInterval = 200 * time.Millisecond

// watchStagingAgents keeps the most resident memory, in bytes, that an agent has held in a Stage job. The
// nodes' processes can be seen from here, because their PID namespaces are inside the lab's.
func watchStagingAgents(ctx context.Context) *atomic.Int64 {
	peak := &atomic.Int64{}
	go func() {
		for ticks := time.Tick(sampleInterval); ctx.Err() == nil; <-ticks {
			processes, _ := filepath.Glob("/proc/[0-9]*")
			for _, process := range processes {
				if isStagingAgent(process) {
					peak.Store(max(peak.Load(), peakMemory(process)))
				}
			}
		}
	}()
	return peak
}

func isStagingAgent(process string) bool {
	line, _ := os.ReadFile(filepath.Join(process, "cmdline")) // It may have ended.
	return strings.HasPrefix(string(line), wire.AgentsDir) && strings.Contains(string(line), "\x00run\x00staging-")
}

func peakMemory(process string) int64 {
	status, _ := os.ReadFile(filepath.Join(process, "status")) // It may have ended.
	for line := range strings.Lines(string(status)) {
		var kib int64
		if _, err := fmt.Sscanf(line, "VmHWM: %d kB", &kib); err == nil {
			return kib << 10
		}
	}
	return 0
}
