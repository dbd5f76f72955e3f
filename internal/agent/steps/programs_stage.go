package steps

import (
	"context"
	"encoding/json"
	"path"
	"strings"
	"syscall"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/download"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/programs"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

const (
	programsDir = wire.StateDir + "/programs"
	// keptStagedPrograms are two releases of each.
	keptStagedPrograms = 8

	// receiptFile is written last, and so proves that the files beside it have passed every check. No file of a
	// release has a hidden name.
	receiptFile  = ".receipt.json"
	downloadFile = ".download"

	// unpackedPercent is the size of a release against its download, which is at most some 330%.
	unpackedPercent = 400
)

// receipt has the checksums of a staged release: of its download, and of its files by name.
type receipt struct {
	Download string            `json:"download"`
	Files    map[string]string `json:"files"`
}

func (w *Work) programDir(p job.Program) string {
	if w.job.DryRun {
		return path.Join(scratchDir, string(p.Name)+"-"+p.Version)
	}
	return path.Join(programsDir, string(p.Name)+"-"+p.Version)
}

func (w *Work) stagePrograms(ctx context.Context, chores []job.Chore) (found error) {
	for _, p := range w.programsOf(chores) {
		if w.verifyProgram(p) == nil {
			w.log.Printf("%s %s is already staged", p.Name, p.Version)
		} else if err := w.stageProgram(ctx, p); err != nil {
			w.despite(host.Remove(w.host, w.programDir(p)))
			found = failure.All(found, err)
		}
	}
	if found != nil {
		return found
	}
	if w.keepsVersion() {
		found = w.checkRuntimeSupport(ctx) // It is otherwise one of the host's checks.
	}
	return failure.All(found, w.checkPrograms(ctx, chores))
}

func (w *Work) stageProgram(ctx context.Context, p job.Program) (err error) {
	source, dir := w.job.Source, w.programDir(p)
	if source.Credentials, err = w.store.Credentials(w.job.ID); err != nil {
		return failure.Classify(job.DownloadFailed, err)
	}
	release, name, err := download.OpenProgram(w.host, source, p)
	if err != nil {
		return err
	}
	if err := host.Remove(w.host, dir); err != nil {
		return err
	}
	if err := host.MakeDir(w.host, dir); err != nil {
		return err
	}
	if !w.job.DryRun {
		w.despite(host.KeepNewest(w.host, programsDir, keptStagedPrograms, path.Base(dir)))
	}

	var staged receipt
	origin, fetched := release.Describe(name), path.Join(dir, downloadFile)
	w.log.Printf("Downloading %s", origin)
	if err := w.retry(ctx, downloadRetries, func() (err error) { staged.Download, err = release.Fetch(ctx, name, fetched); return err }); err != nil {
		return err
	}
	if info, err := w.host.Stat(fetched); err != nil {
		return err
	} else if err := w.requireSpace(dir, info.Size()*unpackedPercent/100, "unpacking "+name); err != nil {
		return err
	}
	if staged.Files, err = programs.Unpack(w.host, p.Name, fetched, dir); err != nil {
		return failure.Classify(job.ChecksumMismatch, errors.Wrapf(err, "failed to unpack %s", origin))
	}
	switch reported, err := programs.Version(ctx, w.host, p.Name, path.Join(dir, programs.Main(p.Name))); {
	case err != nil:
		return failure.Errorf(job.ChecksumMismatch, "%s does not run on this host: %v", origin, err)
	case !programs.Satisfies(reported, p.Version):
		return failure.Errorf(job.ChecksumMismatch, "%s reports version %q, not %s", origin, reported, p.Version)
	}
	if err := w.host.RemoveAll(fetched); err != nil {
		return err
	}
	for file := range staged.Files {
		if err := w.host.Sync(path.Join(dir, file)); err != nil {
			return err
		}
	}
	return w.store.WriteJSON(path.Join(dir, receiptFile), staged)
}

// stagedProgram returns the receipt of a release, provided that it is for the download which the job pins.
func (w *Work) stagedProgram(p job.Program) (staged receipt, _ error) {
	data, err := host.ReadFile(w.host, path.Join(w.programDir(p), receiptFile))
	if err == nil {
		err = json.Unmarshal(data, &staged)
	}
	if err != nil {
		return staged, errors.Wrapf(err, "%s %s is not staged", p.Name, p.Version)
	}
	if pin := p.Checksums[w.host.Architecture()]; !strings.EqualFold(pin, staged.Download) {
		return staged, failure.Errorf(job.ChecksumMismatch, "%s %s was staged with the checksum %s, but its pin says %q", p.Name, p.Version, staged.Download, pin)
	}
	return staged, nil
}

func (w *Work) verifyProgram(p job.Program) error {
	staged, err := w.stagedProgram(p)
	if err != nil {
		return err
	}
	for name, want := range staged.Files {
		file := path.Join(w.programDir(p), name)
		if got, _ := host.Checksum(w.host, file); got != want {
			return failure.Errorf(job.ChecksumMismatch, "%s has changed since it was staged", file)
		}
	}
	return nil
}

// checkPrograms finds what would stop staged programs half-way. It runs when staging, and again before the change.
func (w *Work) checkPrograms(ctx context.Context, chores []job.Chore) error {
	found := w.checkProgramPlaces(ctx, chores)
	for _, p := range w.programsOf(chores) {
		if p.Name == job.Containerd {
			found = failure.All(found, w.checkCrossing(containerdChore(w.chores).From, p.Version), w.checkContainerd(ctx, p))
		}
	}
	return found
}

// checkProgramPlaces asks each directory for room for all of its new files, though the old ones make way: a
// program that is running keeps its space.
func (w *Work) checkProgramPlaces(ctx context.Context, chores []job.Chore) error {
	files, err := w.programFiles(ctx, chores)
	if err != nil {
		return err
	}
	var dirs []string
	needed := map[string]int64{}
	for _, p := range w.programsOf(chores) {
		for _, file := range files {
			name, ours := strings.CutPrefix(file.Name, string(p.Name)+"/")
			if info, err := w.host.Stat(path.Join(w.programDir(p), name)); ours && err == nil {
				dir := w.nearestDir(file.Path)
				if _, listed := needed[dir]; !listed {
					dirs = append(dirs, dir)
				}
				needed[dir] += info.Size()
			}
		}
	}
	for _, dir := range dirs {
		probe := host.Beside(path.Join(dir, "probe"))
		if _, err := host.WriteStream(w.host, probe, 0o600, strings.NewReader("")); errors.Is(err, syscall.ENOSPC) {
			return err
		} else if err != nil {
			return failure.Errorf(job.UnsupportedHost, "the programs in %s cannot be replaced, because it cannot be written to: %v", dir, err)
		}
		if err := host.Remove(w.host, probe); err != nil {
			return err
		}
		if err := w.requireSpace(dir, needed[dir], "installing programs"); err != nil {
			return err
		}
	}
	return nil
}

// nearestDir returns the directory of a file, or the first above it that exists.
func (w *Work) nearestDir(file string) string {
	dir := path.Dir(file)
	if found, _ := host.Exists(w.host, dir); found || dir == file {
		return dir
	}
	return w.nearestDir(dir)
}
