//go:build bench

package scale

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/bench/scale/standin"
)

// requests counts the manager's requests to the management cluster and the workload clusters, by verb and resource.
// Refused writes and dry runs count too.
type requests struct {
	mu     sync.Mutex
	counts tally
}

type tally map[string]int

func (r *requests) observe(request *http.Request) {
	t, verb := standin.TargetOf(request), request.Method
	if t.Resource == "leases" {
		return // The leader renews it whether or not there is work.
	}
	if verb == http.MethodGet && t.Name == "" {
		verb += " all"
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counts[strings.TrimSpace(verb+" "+cmp.Or(t.Resource, "else")+" "+t.Subresource)]++
}

// take returns the counts since the last call.
func (r *requests) take() (taken tally) {
	r.mu.Lock()
	defer r.mu.Unlock()
	taken, r.counts = r.counts, tally{}
	return taken
}

func (t tally) reads() int {
	return t.sum(func(what string) bool { return strings.HasPrefix(what, http.MethodGet) })
}

// writes leaves out evictions, whose number is that of the pods.
func (t tally) writes() int {
	return t.sum(func(what string) bool {
		return !strings.HasPrefix(what, http.MethodGet) && !strings.HasSuffix(what, "eviction")
	})
}

func (t tally) sum(counts func(what string) bool) (total int) {
	for what, n := range t {
		if counts(what) {
			total += n
		}
	}
	return total
}

func (t tally) String() string {
	var parts []string
	for _, what := range slices.Sorted(maps.Keys(t)) {
		parts = append(parts, fmt.Sprintf("%s %d", what, t[what]))
	}
	return strings.Join(parts, ", ")
}

// processorTime is that of a process so far.
func processorTime(pid int) (time.Duration, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, errors.WithStack(err)
	}
	const tick = 10 * time.Millisecond
	var user, system time.Duration
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')'):]))
	_, err = fmt.Sscan(fields[12]+" "+fields[13], &user, &system)
	return (user + system) * tick, errors.WithStack(err)
}

// sockets counts those that a process has open, its listeners included.
func sockets(pid int) (n int) {
	files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid)) // The pattern is sound.
	for _, file := range files {
		if target, _ := os.Readlink(file); strings.HasPrefix(target, "socket:") {
			n++
		}
	}
	return n
}

// load is the machine's average over the last minute.
func load() string {
	text, _ := os.ReadFile("/proc/loadavg") // It only goes into the report.
	first, _, _ := strings.Cut(string(text), " ")
	return first
}
