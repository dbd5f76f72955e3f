//go:build e2e && e2efull

package equivalence

import (
	"flag"
	"log"
	"slices"
	"strings"
	"testing"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

// chain has each minor hop that real nodes can make, and then a patch.
var chain = []string{"v1.30.3", "v1.31.4", "v1.32.3", "v1.33.4", "v1.34.0", "v1.34.3"}

var (
	from   = flag.String("equivalence.from", chain[0], "the `version` at which the chain starts")
	record = flag.String("equivalence.record", "", "upgrade only by Stock, and save its states in this `directory`")
	replay = flag.String("equivalence.replay", "", "upgrade only by OneRestart, and compare with the states that were saved in this `directory`")
)

var theLab *lab.Lab

func TestMain(m *testing.M) {
	flag.Parse()
	starts := chain[:len(chain)-1]
	if !slices.Contains(starts, *from) {
		log.Fatalf("-equivalence.from is %q; choose one of %s", *from, strings.Join(starts, ", "))
	}
	if *record != "" && *replay != "" {
		log.Fatal("-equivalence.record and -equivalence.replay exclude each other; record first, and replay in another run")
	}
	chain = chain[slices.Index(chain, *from):]
	versions := slices.Concat(chain, []string{lab.OldVersion, lab.NewVersion})
	slices.Sort(versions)
	lab.Main(m, lab.Options{Versions: slices.Compact(versions)}, func(l *lab.Lab) { theLab = l })
}
