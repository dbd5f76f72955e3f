package agent_test

import (
	"fmt"
	"hash/maphash"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

// point is one of a job's file operations.
type point struct {
	pretend.Operation
	index int
	// distinct is false if a fault here has the same effect as at an earlier point.
	distinct bool
}

// key is the same in every run. The console makes up its job's name, and some files are taken in any order.
func (p point) key() string {
	return fmt.Sprint(p.index, " ", p.Name, " ", rollbackID.ReplaceAllString(path.Dir(p.Path), "rollback"))
}

func (p point) needsSpace() bool {
	return slices.Contains([]string{"create", "write", "mkdir"}, p.Name)
}

// survey is what a scenario does if no fault strikes.
type survey struct {
	points map[fault][]point
	// upgraded is what a successful upgrade changes on such a node.
	upgraded changes
}

func surveyOf(t *testing.T, s scenario) survey {
	found := survey{points: map[fault][]point{}}
	synctest.Test(t, func(t *testing.T) {
		r := newTrial(t, scenario{role: s.role, peers: s.peers, programs: s.programs, maintains: s.maintains}, nil)
		r.startAndLeave()
		r.Expect(r.side()).To(Equal(newVersion))
		if !s.maintains {
			r.isUpgraded()
		}
		found.upgraded = r.changes()
	})
	synctest.Test(t, func(t *testing.T) {
		r, seen := newTrial(t, s, found.upgraded), map[string]bool{}
		r.watch(func(p point) error {
			disks := r.foresee()
			// Up to its first change, a job that is bound to fail is like one that is not.
			covered := s.broken != "" && !r.Changed() && !s.programs
			for _, f := range faults {
				if f.kind == fullDisk && !p.needsSpace() {
					continue
				}
				effect := r.effect(f, p, disks[f.loss])
				p.distinct, seen[effect] = !seen[effect] && !covered, true
				found.points[f] = append(found.points[f], p)
			}
			return nil
		})
		r.startAndLeave()
		r.endsAsItsJournalSays(fault{})
		r.staysSoAfterAPowerCut()
	})
	return found
}

// effect describes all that the next agent would find after a fault, given a digest of the disk.
func (r *trial) effect(f fault, p point, disk uint64) string {
	switch f.kind {
	case powerCut:
		// Often it makes no difference what kind of cut it was.
		return fmt.Sprint(f.kind, disk)
	case kill:
		return fmt.Sprint(f.kind, disk, p.InUnit, r.Running(), r.Programs(), r.EtcdVersion(), r.Settled())
	default:
		return fmt.Sprint(f.name, disk, p.Path)
	}
}

var digestSeed = maphash.MakeSeed()

// foresee returns a digest of the disk after each kind of loss. It leaves out what no agent reads: the log, and a
// journal that is still being written.
func (r *trial) foresee() map[pretend.Loss]uint64 {
	digests := map[pretend.Loss]uint64{}
	if err := r.ForeseePowerCut(func(loss pretend.Loss, name string, mode fs.FileMode, content []byte) {
		if base := path.Base(name); base != "log" && !strings.Contains(base, "journal.json.") {
			digests[loss] += maphash.Comparable(digestSeed, [3]uint64{maphash.String(digestSeed, name), uint64(mode), maphash.Bytes(digestSeed, content)})
		}
	}); err != nil {
		r.t.Error(err)
	}
	return digests
}

// watch numbers the agent's file operations. Meanwhile a client writes to etcd, whenever that serves.
func (r *trial) watch(intercept func(point) error) {
	var (
		mu    sync.Mutex
		index int
	)
	r.Intercept(func(op pretend.Operation) error {
		mu.Lock()
		defer mu.Unlock()
		index++
		if value := fmt.Sprint(index); op.Name == "rename" && r.EtcdWrite(value) == nil {
			r.acknowledged = append(r.acknowledged, value)
		}
		return intercept(point{Operation: op, index: index})
	})
}

// arm has a fault strike at a point. It returns a way to ask where it did.
func (r *trial) arm(f fault, at point) (struck func() string) {
	var hit point
	r.watch(func(p point) error {
		switch {
		case p.index == at.index:
			hit = p
			r.full.Store(f.lasts)
			return faultErrors[f.kind]
		case r.isFull() && p.needsSpace():
			return syscall.ENOSPC
		case r.isFull() && p.Name == "remove" && r.holdsData(p.Path):
			r.full.Store(false)
		}
		return nil
	})
	return func() string { return hit.key() } //nolint:gocritic // A method value would copy hit now.
}

func (r *trial) isFull() bool { return r.full.Load() }

func (r *trial) holdsData(name string) bool {
	info, err := os.Lstat(r.Path(name))
	return err == nil && info.Size() > 0
}
