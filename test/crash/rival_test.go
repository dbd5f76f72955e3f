package crash

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
)

// Leader election makes a second manager unlikely, and no more: a leader that was frozen past its Lease goes on
// where it was, until it notices.

var seeds = flag.Uint64("seeds", 5, "In how many ways two managers are interleaved in each scenario.")

// A manager freezes before the last read that leads to a write, so that its decision is stale and yet its resource
// version may be fresh. It thaws when another has finished the upgrade, and nobody is left to tidy up after it.
func TestOvertakenManagerDoesNoHarm(t *testing.T) {
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, p := range discover(t, s) {
				// A report carries the resource version of the first read, and can only be refused.
				if !strings.HasPrefix(p.write, "report") {
					t.Run(fmt.Sprint(p.index), func(t *testing.T) {
						synctest.Test(t, func(t *testing.T) { overtake(t, s, p) })
					})
				}
			}
		})
	}
}

func overtake(t *testing.T, s scenario, p point) {
	r, overtaken := resume(t, s, p.from), false
	m := startManager(t.Context(), r.world, func(write string, send func() error) error {
		if !overtaken && len(r.writes) == p.index && r.reads >= p.reads-1 {
			overtaken, r.fault = true, "overtaken before "+p.write
			r.play(startManager(t.Context(), r.world, r.send))
		}
		return r.send(write, send)
	})
	r.play(m)
	r.forbid(!overtaken, "the write was never made")
	r.expectEnd()
}

// Either manager may freeze before any request, while the other and the world go on.
func TestTwoManagersDoNoHarm(t *testing.T) {
	// A manager freezes at one request in so many, for up to so many turns. A node takes about ten.
	const freezeOneIn, maxFrozenTurns = 40, 16
	for name, s := range scenarios {
		for seed := range *seeds {
			t.Run(fmt.Sprintf("%s/seed %d", name, seed), func(t *testing.T) {
				t.Parallel()
				synctest.Test(t, func(t *testing.T) {
					r, random := begin(t, s), rand.New(rand.NewPCG(seed, 0))
					r.fault = "two managers"
					var (
						managers [2]*manager
						frozen   bool
						writes   [2]int
					)
					for i := range managers {
						managers[i] = startManager(t.Context(), r.world, func(write string, send func() error) error {
							if !frozen && random.IntN(freezeOneIn) == 0 {
								frozen = true
								for range 1 + random.IntN(maxFrozenTurns) {
									r.turn(func() { _ = managers[1-i].work() })
								}
								frozen = false
							}
							if write != "" {
								write = fmt.Sprintf("manager %d: %s", i, write)
								writes[i]++
							}
							return r.send(write, send)
						})
					}
					r.play(managers[:]...)
					r.forbid(writes[0] == 0 || writes[1] == 0, "one manager did all the work")
					r.expectEnd()
				})
			})
		}
	}
}
