//go:build e2efull

package integration

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/pkg/errors"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// Package crash tries every write of an upgrade, against a model of Cluster API. This tries a sample of them
// against its real controllers, with a real process to kill.
const (
	seedVariable  = "CRASH_SEED"
	sampledPoints = 12

	// leastChanges is how many writes, other than reports of status, an upgrade of three control-plane machines and
	// a worker must make to the management cluster, however fast the machine is.
	leastChanges = 52
)

type fault string

const (
	killedBefore fault = "killed before"
	killedAfter  fault = "killed after"
	replyLost    fault = "reply lost"
)

// crashPoint is the first change, or the first report, that the manager sends once it has made so many changes.
type crashPoint struct {
	changes int
	report  bool
	fault   fault
}

func (p crashPoint) String() string {
	if p.report {
		return fmt.Sprintf("%s: the report after change %d", p.fault, p.changes)
	}
	return fmt.Sprintf("%s: change %d", p.fault, p.changes+1)
}

// samplePoints takes one point from each stretch of the upgrade, and each fault equally often.
func samplePoints(seed uint64) []crashPoint {
	random := rand.New(rand.NewPCG(seed, 0))
	var points []crashPoint
	for i, shuffled := range random.Perm(sampledPoints) {
		from, to := i*leastChanges/sampledPoints, (i+1)*leastChanges/sampledPoints
		changes := from + random.IntN(to-from)
		points = append(points, crashPoint{
			changes: changes,
			report:  random.IntN(3) == 0 && changes > 0 && changes < leastChanges-1,
			fault:   []fault{killedBefore, killedAfter, replyLost}[shuffled%3],
		})
	}
	return points
}

// saboteur brings the faults about.
type saboteur struct {
	namespace string

	mu      sync.Mutex
	changes int
	pending []crashPoint
	struck  []string
	made    []string

	// dead has the addresses of killed managers, whose other requests may still be on their way.
	dead []string
}

func (s *saboteur) intercept(write *http.Request, send func() int) (answer bool) {
	_, object, ours := strings.Cut(write.URL.Path, "/namespaces/"+s.namespace+"/")
	if !ours || strings.HasPrefix(object, "events") || write.URL.Query().Has("dryRun") {
		send()
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.Contains(s.dead, write.RemoteAddr) {
		return false
	}

	report := strings.HasSuffix(object, "/status")
	counts := !report && !dependsOnTiming(write, object)
	due := slices.IndexFunc(s.pending, func(p crashPoint) bool { return p.changes <= s.changes && p.report == report })
	if due < 0 || s.pending[due].fault != killedBefore {
		if send() >= http.StatusMultipleChoices {
			return true // Nothing was written, so the fault waits for the next attempt.
		}
		if counts {
			s.changes++
			s.made = append(s.made, write.Method+" "+object)
		}
	}
	if due < 0 {
		return true
	}

	point := s.pending[due]
	s.pending, s.struck = slices.Delete(s.pending, due, due+1), append(s.struck, fmt.Sprintf("%s, %s %s", point, write.Method, object))
	if point.fault != replyLost {
		rig.KillManager()
		s.dead = append(s.dead, write.RemoteAddr)
	}
	return false
}

// dependsOnTiming is true of the writes of which a slow machine sees more: those to the Cluster, whose hold is
// renewed, and those that wake a Machine. A fault may strike them, but they do not move the sample along.
func dependsOnTiming(write *http.Request, object string) bool {
	body, _ := io.ReadAll(write.Body) // What a killed manager has cut short fails at the API server too.
	write.Body = io.NopCloser(bytes.NewReader(body))
	return strings.HasPrefix(object, "clusters/") || bytes.Contains(body, []byte(inplacev1.WakeAnnotation))
}

func failAtSampledWrites(c *cluster) {
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv(seedVariable), "1"), 10, 64)
	c.must(errors.Wrap(err, seedVariable))
	s := &saboteur{namespace: c.Namespace, pending: samplePoints(seed)}
	start := time.Now()
	c.t.Cleanup(rig.InterceptManagerWrites(s.intercept))
	c.t.Cleanup(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		c.t.Logf("%s=%d, %d changes in %s:\n%s", seedVariable, seed, s.changes, time.Since(start).Round(time.Second), strings.Join(s.struck, "\n"))
		if len(s.pending) > 0 {
			c.t.Errorf("these points were never reached: %q", s.pending)
		}
		if s.changes > leastChanges*5/4 {
			c.t.Errorf("the sample leaves out the end of the upgrade; raise leastChanges. The changes:\n%s", strings.Join(s.made, "\n"))
		}
	})

	c.request(nextMinor)
	c.expectUpgraded(nextMinor)
	for _, node := range c.nodes("") {
		if calls := c.Host(node).KubeadmUpgrades(); len(calls) != 1 {
			c.t.Errorf("%s ran kubeadm %q", node, calls)
		}
	}
}
