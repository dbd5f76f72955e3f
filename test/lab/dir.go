package lab

import (
	"os"
	"path/filepath"

	"github.com/pkg/errors"
	"golang.org/x/sys/unix"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/cgroup"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sandbox"
)

// Dir is the absolute path of a directory that belongs to one lab.
type Dir string

// Log returns the path of the log of one part of the lab, such as "manager" or "capi-core".
func (d Dir) Log(name string) string { return filepath.Join(d.Logs(), name+".log") }

// Logs returns the directory of logs. It outlives the lab, until the next one starts here.
func (d Dir) Logs() string { return filepath.Join(string(d), "logs") }

// Kubeconfig returns the path of the management cluster's kubeconfig.
func (d Dir) Kubeconfig() string { return d.state("admin.kubeconfig") }

// WorkloadKubeconfig returns the path of the kubeconfig of a cluster that CreateCluster made.
func (d Dir) WorkloadKubeconfig(namespace, name string) string {
	return d.state(namespace + "_" + name + ".kubeconfig")
}

// Binary returns the path of a program that the lab runs, such as "kubectl".
func (d Dir) Binary(name string) string { return d.state("bin", name) }

// Nodes returns the directory that holds the nodes' disks.
func (d Dir) Nodes() string { return d.state("nodes") }

func (d Dir) state(elements ...string) string {
	return filepath.Join(append([]string{string(d), "state"}, elements...)...)
}

func (d Dir) marker() string { return filepath.Join(string(d), ".inplace-lab") }

// checkOurs refuses a directory that holds someone's files, since the lab deletes what is in its own.
func (d Dir) checkOurs() error {
	if _, err := os.Stat(d.marker()); err == nil {
		return nil
	}
	if entries, _ := os.ReadDir(string(d)); len(entries) > 0 {
		return errors.Errorf("%s holds files and is not a lab's directory; set LAB_DIR to an empty or new one", d)
	}
	return nil
}

// claim empties the directory for a new lab, and keeps others from doing so until this process ends.
func (d Dir) claim() error {
	if err := d.checkOurs(); err != nil {
		return err
	}
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return errors.WithStack(err)
	}
	marker, err := unix.Open(d.marker(), unix.O_RDWR|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return errors.Wrapf(err, "creating %s", d.marker())
	}
	_, running, err := sandbox.Find(string(d))
	if err != nil {
		return err
	}
	if running || unix.Flock(marker, unix.LOCK_EX|unix.LOCK_NB) != nil {
		return errors.Errorf("a lab is running in %s; end it with `bin/lab down`, or set LAB_DIR to start another", d)
	}

	if err := d.Down(); err != nil {
		return err
	}
	if err := os.RemoveAll(d.Logs()); err != nil {
		return errors.WithStack(err)
	}
	for _, path := range []string{d.Logs(), d.state("bin")} {
		if err := os.MkdirAll(path, 0o700); err != nil {
			return errors.WithStack(err)
		}
	}
	return nil
}

// Down ends the lab, or clears up after one that crashed. Only its logs remain.
func (d Dir) Down() error {
	if err := d.checkOurs(); err != nil {
		return err
	}
	if err := sandbox.Kill(string(d)); err != nil {
		return err
	}
	// Cgroups are the one thing that does not go with the sandbox's namespaces.
	var left inventory
	switch err := left.load(d); {
	case errors.Is(err, os.ErrNotExist):
	case err != nil:
		return err
	default:
		if err := cgroup.Remove(left.Cgroup); err != nil {
			return err
		}
	}
	return errors.WithStack(os.RemoveAll(d.state()))
}
