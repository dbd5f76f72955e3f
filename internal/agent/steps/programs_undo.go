package steps

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/backup"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/programs"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// containerdFile is the daemon's name in a backup.
const containerdFile = string(job.Containerd + "/" + job.Containerd)

func isOfContainerd(file backup.File) bool {
	return file.Kind == backup.Program && strings.HasPrefix(file.Name, string(job.Containerd)+"/")
}

// undoPrograms restarts containerd even after an error, since no node is to be left without one. It does not restart
// one that has gone back already, since a rollback that waits for etcd comes here again and again.
func (w *Work) undoPrograms(ctx context.Context, b *backup.Backup) (first error) {
	keep, restored := w.mustKeepContainerd(ctx, b), false
	for _, file := range slices.Backward(b.Files) {
		if file.Kind != backup.Program || (keep && isOfContainerd(file)) || !file.Changed(w.host) {
			continue
		}
		err := w.restore(ctx, file)
		first, restored = cmp.Or(first, err), restored || (err == nil && isOfContainerd(file))
	}
	chores := b.Chores[programsKey]
	if concerns(chores, job.Containerd) && !keep && (restored || !w.runsContainerdIn(ctx, b.Find(containerdFile).Path)) {
		first = cmp.Or(first, w.restartContainerd(ctx))
	}
	if first != nil || !concerns(chores, job.Containerd, job.Runc) {
		return first
	}
	return w.awaitRuntime(ctx, "")
}

func (w *Work) runsContainerdIn(ctx context.Context, file string) bool {
	running, err := w.runningContainerd(ctx)
	installed, _ := programs.Version(ctx, w.host, job.Containerd, file) // What does not run has no version.
	return err == nil && installed != "" && programs.Satisfies(running, installed)
}

// mustKeepContainerd reports whether containers have been started under a new major version. The old one cannot
// talk to their shims and would orphan them, etcd's and the API server's too. One that no longer answers has lost
// them as well, and so goes back.
func (w *Work) mustKeepContainerd(ctx context.Context, b *backup.Backup) bool {
	if !w.hasProvenContainerd(b) {
		return false
	}
	var (
		running    string
		containers []host.Container
	)
	err := w.awaitFor(ctx, runtimePatience, func() (err error) {
		if running, err = w.runningContainerd(ctx); err == nil {
			containers, err = w.runningContainers(ctx)
		}
		return err
	})
	if w.despite(err); err != nil {
		return ctx.Err() != nil
	}
	return programs.Satisfies(running, b.ProvenContainerd) &&
		slices.ContainsFunc(containers, func(c host.Container) bool { return !slices.Contains(b.Containers, c.ID) })
}

func (w *Work) hasProvenContainerd(b *backup.Backup) bool {
	return b.ProvenContainerd != "" && b.Find(containerdFile).Changed(w.host)
}

func (w *Work) runningContainers(ctx context.Context) ([]host.Container, error) {
	runtime, _, err := w.node.Runtime(ctx)
	if err != nil {
		return nil, err
	}
	defer runtime.Close()
	return runtime.Containers(ctx)
}

// describeContainers notes what mustKeepContainerd compares with.
func (w *Work) describeContainers(ctx context.Context, b *backup.Backup) error {
	if chore := containerdChore(w.chores); !programs.RaisesMajor(chore.From, chore.To) {
		return nil
	}
	containers, err := w.runningContainers(ctx)
	b.Containers = nil
	for _, c := range containers {
		b.Containers = append(b.Containers, c.ID)
	}
	return err
}

func (w *Work) aboutKeptContainerd(b *backup.Backup) []job.Warning {
	if !w.hasProvenContainerd(b) {
		return nil
	}
	return []job.Warning{{Check: job.ContainerdKept, Message: fmt.Sprintf(
		"containerd stays at %s, since %s could not take up the containers that have been started under it. To go back, install that and reboot the node.",
		b.ProvenContainerd, containerdChore(b.Chores).From)}}
}
