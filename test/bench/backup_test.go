//go:build bench

package bench

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

// backupCost is what the backup and the snapshot have cost a control-plane node.
type backupCost struct {
	// saving is the time of their steps, and rest that of the Upgrade job without them.
	saving, rest time.Duration
	bytes        int64
}

// add adds the times of the node's upgrade, and keeps the larger size.
func (c *backupCost) add(ctx context.Context, b *testing.B, cluster *lab.Cluster, node string) {
	b.Helper()
	g := NewWithT(b)
	journal, err := cluster.UpgradeJournal(ctx, node)
	g.Expect(err).NotTo(HaveOccurred())
	steps := journal.Steps
	var saving time.Duration
	for _, name := range []string{"SnapshotEtcd", "Backup"} {
		i := slices.IndexFunc(steps, func(step job.Step) bool { return step.Name == name })
		g.Expect(i).NotTo(Equal(-1), "the job had no step %s", name)
		saving += steps[i].FinishedAt.Sub(steps[i].StartedAt)
	}
	whole := steps[len(steps)-1].FinishedAt.Sub(steps[0].StartedAt)
	c.saving, c.rest = c.saving+saving, c.rest+whole-saving

	usage, err := cluster.Exec(ctx, node, "sh", "-ec", `cd "$1"; sizes=$(du --bytes --total backup snapshots); echo "$sizes" | tail --lines=1`, "sh", wire.StateDir)
	g.Expect(err).NotTo(HaveOccurred())
	var bytes int64
	g.Expect(fmt.Sscan(usage, &bytes)).To(Equal(1))
	c.bytes = max(c.bytes, bytes)
	b.Logf("On %s, %s of the job's %s went into saving %d MiB", node, saving.Round(time.Millisecond), whole.Round(time.Second), bytes/mebibyte)
}
