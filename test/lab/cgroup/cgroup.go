// Package cgroup gives each node cgroups of its own, below those that the lab was started in.
// It handles v1, hybrid and v2 hosts alike, by doing the same in every hierarchy.
package cgroup

import (
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pkg/errors"
)

// Root is where the hierarchies are mounted, on the host and on a node.
const Root = "/sys/fs/cgroup"

const removeTimeout = 30 * time.Second

// Group is one cgroup in each of the host's hierarchies.
type Group []Member

// Member is a Group's cgroup in one hierarchy.
type Member struct {
	// Controllers names a v1 hierarchy, as in "cpu,cpuacct" or "name=systemd". It is empty for v2.
	Controllers string
	// MountPoint is where the hierarchy is mounted, and Path the cgroup within it.
	MountPoint, Path string
}

// Dir returns the cgroup's directory.
func (m Member) Dir() string { return filepath.Join(m.MountPoint, m.Path) }

// Unified reports whether the host has cgroup v2 alone.
func (g Group) Unified() bool { return len(g) == 1 && g[0].MountPoint == Root }

// ForLab names a new group below this process's own, without creating it.
func ForLab() (Group, error) {
	group, err := own()
	if err != nil {
		return nil, err
	}
	if group.Unified() {
		if err := vacate(group); err != nil {
			return nil, err
		}
	}
	return group.Child("inplace-lab-" + strings.ToLower(rand.Text()[:8])), nil
}

func own() (Group, error) {
	membership, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, errors.WithStack(err)
	}
	return parse(string(membership), func(dir string) bool {
		_, err := os.Stat(filepath.Join(dir, "cgroup.procs"))
		return err == nil
	}), nil
}

// parse reads /proc/self/cgroup, and leaves out the hierarchies that are not mounted where systemd puts them.
func parse(membership string, mounted func(dir string) bool) Group {
	var group Group
	for line := range strings.Lines(membership) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) != 3 {
			continue
		}
		member := Member{Controllers: fields[1], Path: fields[2]}
		switch {
		case member.Controllers != "":
			member.MountPoint = filepath.Join(Root, strings.TrimPrefix(member.Controllers, "name="))
		case mounted(Root):
			member.MountPoint = Root
		default:
			member.MountPoint = filepath.Join(Root, "unified")
		}
		if mounted(member.MountPoint) {
			group = append(group, member)
		}
	}
	return group
}

// Child names a group below g, without creating it.
func (g Group) Child(name string) Group {
	child := slices.Clone(g)
	for i := range child {
		child[i].Path = filepath.Join(child[i].Path, name)
	}
	return child
}

// Create creates the group, with every controller that its parent has.
func (g Group) Create() error {
	for _, m := range g {
		parent := filepath.Dir(m.Dir())
		if g.Unified() {
			if err := passControllersOn(parent); err != nil {
				return err
			}
		}
		if err := os.Mkdir(m.Dir(), 0o755); err != nil {
			return errors.Wrap(err, "creating a cgroup (real nodes need a writable "+Root+")")
		}
		if !slices.Contains(strings.Split(m.Controllers, ","), "cpuset") {
			continue
		}
		// A new v1 cpuset has no CPU and no memory, and takes no process until it has both.
		for _, name := range []string{"cpuset.cpus", "cpuset.mems"} {
			value, err := os.ReadFile(filepath.Join(parent, name))
			if err != nil {
				return errors.WithStack(err)
			}
			if err := write(m.Dir(), name, string(value)); err != nil {
				return err
			}
		}
	}
	return nil
}

// WeighAs gives the group the share of a busy CPU that so many processes beside it get. By default it counts as one.
func (g Group) WeighAs(processes int) error {
	for _, m := range g {
		for name, ofOne := range map[string]int{"cpu.shares": 1024, "cpu.weight": 100} {
			if _, err := os.Stat(filepath.Join(m.Dir(), name)); err == nil {
				if err := write(m.Dir(), name, strconv.Itoa(processes*ofOne)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// Add moves a process into the group.
func (g Group) Add(pid int) error {
	for _, m := range g {
		if err := write(m.Dir(), "cgroup.procs", strconv.Itoa(pid)); err != nil {
			return err
		}
	}
	return nil
}

// Remove removes a group, if it exists, and all below it. Their processes must have been killed.
func Remove(g Group) error {
	deadline := time.Now().Add(removeTimeout)
	for _, m := range g {
		// A killed process keeps its cgroup busy for a moment.
		for err := removeTree(m.Dir()); err != nil; err = removeTree(m.Dir()) {
			if time.Now().After(deadline) {
				return errors.Wrap(err, "removing a cgroup")
			}
			time.Sleep(50 * time.Millisecond)
		}
	}
	return nil
}

// removeTree removes directories only: a cgroup's files cannot be unlinked, and go with it.
func removeTree(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.IsDir() {
			if err := removeTree(filepath.Join(dir, entry.Name())); err != nil {
				return err
			}
		}
	}
	return os.Remove(dir)
}

func write(dir, name, value string) error {
	return errors.WithStack(os.WriteFile(filepath.Join(dir, name), []byte(value), 0))
}
