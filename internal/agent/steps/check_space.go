package steps

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/backup"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/kubelet"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/systemd"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// Neither a source nor a registry tells the size of a file on the disk before it is there.
const (
	// growthPercent is how large a new binary is taken to be, against the installed one.
	growthPercent = 125
	// imageBytes is an image, packed and unpacked. The programs in a control plane's have 50 to 90 MiB.
	imageBytes = 128 << 20
	// imagesOfAControlPlane are its three components, etcd, kube-proxy and CoreDNS.
	imagesOfAControlPlane = 6
)

// need is space that the upgrade will take below a directory.
type need struct {
	dir, purpose string
	bytes        int64
}

// foreseeSpace decides how much may be downloaded. It reports no shortage, since it has to guess at the images of
// a hop whose kubeadm is not there yet.
func (w *Work) foreseeSpace(ctx context.Context) {
	reserves := w.evictionReserves(ctx)
	judges, shortage := w.measureSpace(ctx, reserves)
	w.survey.short = shortage != nil
	if w.survey.cramped = w.survey.short && !w.ignores(job.DiskSpace); w.survey.cramped || w.job.DryRun {
		// What cannot be read is reported with the shortage.
		free, _ := w.host.Free(wire.StateDir)
		device, _ := host.Device(w.host, wire.StateDir)
		w.survey.full = judges > 0 && free < judges+spareBytes+reserves[device]
	}
	if w.survey.full {
		w.warn(failure.Errorf(job.DiskSpace, "the node's settings were not checked, since %s has no room for the binaries that judge them", wire.StateDir))
	}
}

// measureSpace compares what all hops are still expected to need with what each file system has.
func (w *Work) measureSpace(ctx context.Context, reserves map[uint64]int64) (judges int64, shortage error) {
	needs, judges, err := w.needsOfBinaries(ctx)
	if err != nil {
		return 0, err
	}
	needs = slices.Concat(needs, w.needsOfImages(ctx), w.needsOfEtcd(ctx))

	var devices []uint64
	shared := map[uint64][]need{}
	for _, n := range needs {
		device, err := host.Device(w.host, n.dir)
		if err != nil {
			return judges, err
		}
		if !slices.Contains(devices, device) {
			devices = append(devices, device)
		}
		shared[device] = append(shared[device], n)
	}
	for _, device := range devices {
		shortage = failure.All(shortage, w.checkFileSystem(shared[device], reserves[device]))
	}
	return judges, shortage
}

func (w *Work) checkFileSystem(needs []need, reserve int64) error {
	total, purposes := spareBytes+reserve, []string{}
	for _, n := range needs {
		if total += n.bytes; n.bytes > 0 && !slices.Contains(purposes, n.purpose) {
			purposes = append(purposes, n.purpose)
		}
	}
	free, err := w.host.Free(needs[0].dir)
	if err != nil || free >= total || len(purposes) == 0 {
		return err
	}
	if reserve > 0 {
		purposes = append(purposes, fmt.Sprintf("and the %d MiB below which the kubelet evicts pods", reserve>>20))
	}
	return failure.Finding(job.DiskSpace,
		fmt.Sprintf("the file system of %s has %d MiB free, and the upgrade needs about %d MiB there for %s", needs[0].dir, free>>20, total>>20, strings.Join(purposes, ", ")),
		"Free space there."+orIgnore(job.DiskSpace))
}

// evictionReserves returns, by device, what must stay free for the kubelet to evict no pod. Settings that cannot be
// read are a finding of KubeletSettings.
func (w *Work) evictionReserves(ctx context.Context) map[uint64]int64 {
	args, err := systemd.Arguments(ctx, w.host, node.KubeletUnit)
	if err != nil {
		return nil
	}
	settings := kubelet.Settings{Args: args}
	if file := settings.ConfigFile(); file != "" {
		settings.Config, _ = host.ReadFile(w.host, file)
	}
	reserves := map[uint64]int64{}
	for signal, dir := range map[kubelet.Signal]string{kubelet.NodeFS: settings.RootDir(), kubelet.ImageFS: w.imagesDir(ctx)} {
		if dir == "" {
			continue
		}
		device, unknown := host.Device(w.host, dir)
		if capacity, err := w.host.Capacity(dir); err == nil && unknown == nil {
			reserves[device] = max(reserves[device], settings.EvictsBelow(signal, capacity))
		}
	}
	return reserves
}

// imagesDir returns "" if there is no telling.
func (w *Work) imagesDir(ctx context.Context) string {
	runtime, _, err := w.node.Runtime(ctx)
	if err != nil {
		return ""
	}
	defer runtime.Close()
	dir, err := runtime.ImagesDir(ctx)
	if err == nil {
		_, err = w.host.Stat(dir) // The runtime may have mounts of its own.
	}
	if err != nil {
		w.despite(err)
		return ""
	}
	return dir
}

// needsOfBinaries also returns how much of it this job downloads for its checks.
func (w *Work) needsOfBinaries(ctx context.Context) (needs []need, judges int64, _ error) {
	installed, err := w.node.Binaries(ctx)
	if err != nil {
		return nil, 0, err
	}
	for _, binary := range binaries {
		if installed[binary] == "" {
			continue
		}
		info, err := w.host.Stat(installed[binary])
		if err != nil {
			return nil, 0, err
		}
		size := info.Size() * growthPercent / 100
		for _, hop := range w.hops() {
			// A dry run counts what a real one would download.
			if staged, _ := host.Exists(w.host, path.Join(stagedDir, hop.job.Version, string(binary))); !staged {
				needs = append(needs, need{wire.StateDir, "binaries", size})
			}
			// It gives back what it has downloaded itself.
			if own, err := w.host.Stat(hop.stagedPath(binary)); err == nil && w.job.DryRun {
				needs = append(needs, need{wire.StateDir, "binaries", -own.Size()})
			}
			if w.judges(binary) && !hop.has(binary) {
				judges += size
			}
		}
		needs = append(needs, need{wire.StateDir, "the backup", info.Size()}, need{path.Dir(installed[binary]), "binaries", size})
	}
	return needs, judges, nil
}

// needsOfImages are none if the runtime does not answer, which other checks report.
func (w *Work) needsOfImages(ctx context.Context) []need {
	runtime, _, err := w.node.Runtime(ctx)
	if err != nil {
		return nil
	}
	defer runtime.Close()
	var missing int64
	counted := map[string]bool{}
	for _, hop := range w.hops() {
		images := hop.job.Kubeadm.Images
		if w.job.Role == job.ControlPlane {
			var listed []string
			if hop.canAskKubeadm() {
				listed, _ = hop.controlPlaneImages(ctx)
			}
			if images = slices.Concat(images, listed); listed == nil {
				missing += imagesOfAControlPlane
			}
		}
		for _, image := range images {
			if present, _ := runtime.Image(ctx, image); present == nil && !counted[image] {
				missing++
			}
			counted[image] = true
		}
	}
	if missing == 0 {
		return nil
	}
	dir := w.imagesDir(ctx)
	if dir == "" {
		return nil
	}
	return []need{{dir, "images", missing * imageBytes}}
}

// needsOfEtcd are none if its data cannot be found, on which the upgrade fails before it changes anything.
func (w *Work) needsOfEtcd(ctx context.Context) []need {
	member, _ := w.node.EtcdMember()
	if member == nil {
		return nil
	}
	data := backup.EtcdData{Files: w.host, Dir: member.DataDir}
	database, _ := data.DatabaseBytes()
	all, _ := data.Bytes()
	// Two snapshots are kept, and the third is taken before the first goes.
	snapshots := int64(min(len(w.hops()), 3)) * database
	// What an earlier hop has left makes way: its snapshot once there is a new one, and kubeadm's copy beforehand.
	taken, _ := host.Size(w.host, backup.SnapshotsDir)
	copied, _ := w.sizeOfLeftovers()
	kubeadmDir := path.Dir(node.KubeadmTempDir)
	needs := []need{{wire.StateDir, "snapshots of etcd", max(snapshots-taken, database)}, {kubeadmDir, "kubeadm's copy of etcd", max(all-copied, 0)}}

	// A sole member's cold copy is gone before kubeadm makes its own, so it counts only on another file system.
	own, err := host.Device(w.host, member.DataDir)
	if kubeadms, _ := host.Device(w.host, kubeadmDir); err == nil && own != kubeadms {
		if peers, err := w.node.EtcdPeers(ctx, member); err == nil && len(peers) == 0 {
			needs = append(needs, need{member.DataDir, "the cold copy of etcd", all})
		}
	}
	return needs
}

// spareBytes is what the agent leaves free on a disk, which etcd may share and must never find full.
const spareBytes = 64 << 20

func (w *Work) requireSpace(dir string, bytes int64, purpose string) error {
	free, err := w.host.Free(dir)
	if err == nil && free < bytes+spareBytes {
		return failure.Errorf(job.DiskFull, "%s needs %d MiB in %s, which has %d MiB free", purpose, (bytes+spareBytes)>>20, dir, free>>20)
	}
	return err
}
