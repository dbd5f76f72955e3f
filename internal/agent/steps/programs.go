package steps

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/backup"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/packages"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/programs"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// programsKey is the name under which journals and backups list their chores.
const programsKey = "programs"

// programMaintainer keeps containerd, runc, crictl and the CNI plugins. It replaces their files and no configuration.
func (w *Work) programMaintainer() maintainer {
	return maintainer{
		name: programsKey, wanted: len(w.job.Maintenance.Programs) > 0, early: true,
		due: w.programsDue, stage: w.stagePrograms, prepare: w.preparePrograms, files: w.programFiles,
		steps: w.programSteps, undo: w.undoPrograms, warnings: w.aboutProgramPackages, tidy: w.tidyPrograms,
	}
}

func (w *Work) programsDue(ctx context.Context) (chores []job.Chore, found error) {
	for _, p := range w.job.Maintenance.Programs {
		has, err := w.programVersion(ctx, p)
		if found = failure.All(found, err); err == nil && !programs.Satisfies(has, p.Version) {
			chores = append(chores, job.Chore{Name: string(p.Name), From: has, To: p.Version, Disruptive: p.Name == job.Containerd || p.Name == job.Runc})
		}
	}
	return chores, found
}

// programVersion returns "" for a program that is missing. A containerd that was replaced but never restarted has
// the version of its process.
func (w *Work) programVersion(ctx context.Context, p job.Program) (string, error) {
	in, err := programs.Find(ctx, w.node, p.Name)
	if err != nil {
		return "", err
	}
	if installed, err := host.Exists(w.host, in.Main); !installed {
		return "", err
	}
	if p.Name == job.Containerd || p.Name == job.Runc {
		running, err := w.runningContainerd(ctx)
		if err != nil || (p.Name == job.Containerd && !programs.Satisfies(running, p.Version)) {
			return running, err
		}
	}
	has, err := programs.Version(ctx, w.host, p.Name, in.Main)
	w.despite(errors.Wrapf(err, "%s does not run", in.Main))
	return cmp.Or(has, "unknown"), ctx.Err()
}

// programsOf returns those of the job that have a chore.
func (w *Work) programsOf(chores []job.Chore) []job.Program {
	return slices.DeleteFunc(slices.Clone(w.job.Maintenance.Programs), func(p job.Program) bool { return !concerns(chores, p.Name) })
}

func concerns(chores []job.Chore, names ...job.ProgramName) bool {
	return slices.ContainsFunc(chores, func(chore job.Chore) bool { return slices.Contains(names, job.ProgramName(chore.Name)) })
}

// programFiles are named <program>/<file>. The steps go by them, since a containerd that has been replaced may no
// longer tell where anything is.
func (w *Work) programFiles(ctx context.Context, chores []job.Chore) (files []backup.File, _ error) {
	for _, p := range w.programsOf(chores) {
		staged, err := w.stagedProgram(p)
		if err != nil {
			return nil, err
		}
		in, err := programs.Find(ctx, w.node, p.Name)
		if err != nil {
			return nil, err
		}
		// The file that tells the version is last, so that it vouches for the others.
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(staged.Files)), func(name string) bool { return name == programs.Main(p.Name) })
		for _, name := range append(names, programs.Main(p.Name)) {
			destinations, err := in.Destinations(name)
			if err != nil {
				return nil, err
			}
			for _, destination := range destinations {
				files = append(files, backup.File{Kind: backup.Program, Name: path.Join(string(p.Name), name), Path: destination})
			}
		}
	}
	return files, nil
}

func (w *Work) preparePrograms(ctx context.Context, chores []job.Chore) error {
	for _, p := range w.programsOf(chores) {
		if err := w.verifyProgram(p); err != nil {
			return err
		}
	}
	if err := w.checkPrograms(ctx, chores); err != nil || !concerns(chores, job.Containerd, job.Runc) {
		return err
	}
	if concerns(chores, job.Containerd) {
		// A new one may not take up the pods of the old one.
		if err := w.retry(ctx, clusterRetries, func() error { return w.checkEtcdCanSpareNode(ctx) }); err != nil {
			return err
		}
	}
	return errors.Wrap(w.awaitRuntime(ctx, ""), "the node cannot start a container as it is")
}

func (w *Work) programSteps(chores []job.Chore) []Step {
	steps := []Step{{Name: "InstallPrograms", Run: w.needsBackup(w.installPrograms)}}
	if concerns(chores, job.Containerd) {
		steps = append(steps, Step{Name: "RestartContainerd", Run: w.restartContainerd})
	}
	if concerns(chores, job.Containerd, job.Runc) {
		steps = append(steps, Step{Name: "VerifyRuntime", Run: w.needsBackup(w.verifyRuntime)})
	}
	return steps
}

func (w *Work) verifyRuntime(ctx context.Context, b *backup.Backup) error {
	wanted := containerdChore(w.chores).To
	if err := w.awaitRuntime(ctx, wanted); err != nil || !programs.RaisesMajor(containerdChore(b.Chores).From, wanted) {
		return err
	}
	b.ProvenContainerd = wanted
	return b.Save(w.store)
}

// containerdChore returns the zero Chore if there is none.
func containerdChore(chores map[string][]job.Chore) job.Chore {
	for _, chore := range chores[programsKey] {
		if chore.Name == string(job.Containerd) {
			return chore
		}
	}
	return job.Chore{}
}

func (w *Work) installPrograms(_ context.Context, b *backup.Backup) error {
	for _, p := range w.programsOf(w.chores[programsKey]) {
		staged, err := w.stagedProgram(p)
		if err != nil {
			return err
		}
		w.log.Printf("Installing %s %s", p.Name, p.Version)
		model := b.Find(path.Join(string(p.Name), programs.Main(p.Name))).Path
		for _, file := range b.Files {
			name, ours := strings.CutPrefix(file.Name, string(p.Name)+"/")
			if !ours || staged.Files[name] == "" {
				continue
			}
			if err := w.installFile(path.Join(w.programDir(p), name), staged.Files[name], file.Path, model); err != nil {
				return errors.Wrapf(err, "failed to install %s", file.Path)
			}
		}
	}
	return nil
}

// installFile keeps the owner, mode and label of what it replaces. A new file gets those of the model, if there is one.
func (w *Work) installFile(staged, checksum, destination, model string) error {
	content, err := w.host.OpenFile(staged, os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer content.Close()
	if err := host.MakeDir(w.host, path.Dir(destination)); err != nil {
		return err
	}
	pending := host.Beside(destination)
	if got, err := host.WriteStream(w.host, pending, 0o755, content); err != nil {
		return err
	} else if got != checksum {
		return failure.Errorf(job.ChecksumMismatch, "%s has changed since it was staged", staged)
	}
	for _, like := range []string{destination, model} {
		if found, _ := host.Exists(w.host, like); found {
			if err := w.host.CopyAttributes(like, pending); err != nil {
				return err
			}
			break
		}
	}
	return host.Commit(w.host, pending, destination)
}

func (w *Work) tidyPrograms(_ context.Context, succeeded bool) (first error) {
	if b, _ := w.backup(); b != nil {
		for _, file := range b.Files {
			if file.Kind == backup.Program {
				first = cmp.Or(first, host.Remove(w.host, host.Beside(file.Path)))
			}
		}
	}
	for _, p := range w.job.Maintenance.Programs {
		if succeeded {
			first = cmp.Or(first, host.Remove(w.host, w.programDir(p)))
		}
	}
	return first
}

// aboutProgramPackages warns of the packages that own what the job replaces, as is done for the kubelet.
func (w *Work) aboutProgramPackages(ctx context.Context) (warnings []job.Warning) {
	var owners []packages.Package
	for _, p := range w.programsOf(w.chores[programsKey]) {
		in, err := programs.Find(ctx, w.node, p.Name)
		if err != nil {
			continue
		}
		owner, owned := packages.Owner(ctx, w.host, in.Main)
		if !owned || slices.Contains(owners, owner) {
			continue
		}
		if owners = append(owners, owner); w.job.Kind != job.Stage && !programs.Satisfies(owner.Release(), p.Version) {
			warnings = append(warnings, job.Warning{Check: job.PackageDatabaseBehind, Message: fmt.Sprintf(
				"%s is now %s, but the package database still lists %s %s: keep that package held", p.Name, p.Version, owner.Name, owner.Version)})
		}
	}
	if w.job.Kind == job.Stage {
		return notHeld(owners)
	}
	return warnings
}
