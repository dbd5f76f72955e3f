// Package crash stops the manager at every write that an upgrade makes. It runs the shipped reconcilers in
// process, over models of the API servers, of Cluster API and of the nodes.
package crash

import (
	"fmt"
	"runtime/debug"
	"testing"
	"testing/synctest"

	"github.com/pkg/errors"
)

// fault is what befalls one write.
type fault string

const (
	// The successor starts at once, and so finds jobs still running.
	killedBefore fault = "killed before"
	// The successor starts only when the nodes and Cluster API have done all that they can.
	killedAfter fault = "killed after"
	// The write takes effect, and the manager lives on with an error.
	replyLost fault = "reply lost"
)

// point is one write, and the last moment before it at which the manager had nothing in memory to miss.
type point struct {
	index, reads int
	write        string
	from         moment
}

func TestMain(m *testing.M) {
	debug.SetGCPercent(800) // The heap is tiny, and nearly all of it garbage.
	m.Run()
}

func TestManagerMayFailAtEveryWrite(t *testing.T) {
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			points := discover(t, s)
			t.Logf("%d points", len(points))
			for _, p := range points {
				for _, f := range []fault{killedBefore, killedAfter, replyLost} {
					t.Run(fmt.Sprintf("%d %s", p.index, f), func(t *testing.T) {
						synctest.Test(t, func(t *testing.T) { strike(t, s, p, f) })
					})
				}
			}
		})
	}
}

// discover plays the scenario without a fault, and returns its writes.
func discover(t *testing.T, s scenario) (points []point) {
	synctest.Test(t, func(t *testing.T) {
		r := begin(t, s)
		saved := r.copy()
		m := startManager(t.Context(), r.world, func(write string, send func() error) error {
			if write != "" && (s.departs == nil || s.departs(r.world)) {
				points = append(points, point{index: len(r.writes), reads: r.reads, write: write, from: saved})
			}
			return r.send(write, send)
		})
		for r.turn(func() {
			if err := m.work(); err != nil {
				r.fail(err.Error())
			}
		}) {
			if len(m.calls) == 0 && !m.setBack {
				saved = r.copy()
			}
		}
		r.expectEnd()
	})
	return points
}

// strike plays the scenario with one fault.
func strike(t *testing.T, s scenario, p point, f fault) {
	r := resume(t, s, p.from)
	r.fault = fmt.Sprintf("%s: %s", f, p.write)
	var struck, dead bool
	m := startManager(t.Context(), r.world, func(write string, send func() error) error {
		if dead {
			return errors.New("the manager is dead")
		}
		if struck || write == "" || len(r.writes) < p.index {
			return r.send(write, send)
		}
		if write != p.write {
			r.fail("the run is not deterministic, and has come to: " + write)
		}
		if struck, dead = true, f != replyLost; f != killedBefore {
			_ = r.send(write, send) // The manager never learns the answer.
		}
		return errors.New("the connection was lost")
	})

	for r.turn(func() {
		for _ = m.work(); dead; _ = m.work() { // An error leads to another reconcile, as every turn does.
			m.stop()
			if f == killedAfter {
				r.runNodes()
				r.runClusterAPI()
			}
			m, dead = startManager(t.Context(), r.world, r.send), false
		}
	}) {
	}
	if !struck {
		r.fail("the write was never made")
	}
	r.expectEnd()
}
