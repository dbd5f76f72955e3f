package cgroup

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/pkg/errors"
)

// In cgroup v2, a cgroup other than the root can hold processes or pass controllers on to its children, not both.
// So the lab needs a cgroup to itself, and has to step out of it into a leaf before it creates the nodes'.

const delegatedVariable = "INPLACE_LAB_DELEGATED"

// Delegate gets the program a cgroup to itself on a v2 host with systemd. It does so by running the program
// again in a transient scope, and then does not return. systemd removes that scope when the lab has ended.
func Delegate() error {
	if os.Getenv(delegatedVariable) != "" {
		return errors.WithStack(os.Unsetenv(delegatedVariable))
	}
	group, err := own()
	if err != nil || !group.Unified() {
		return err
	}
	if _, err := os.Stat("/run/systemd/system"); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	systemdRun, err := exec.LookPath("systemd-run")
	if err != nil {
		return errors.Wrap(err, "asking systemd for a cgroup")
	}
	self, err := os.Executable()
	if err != nil {
		return errors.WithStack(err)
	}
	args := append([]string{systemdRun, "--scope", "--quiet", "--collect", "--property=Delegate=yes", "--", self}, os.Args[1:]...)
	return errors.Wrap(syscall.Exec(systemdRun, args, append(os.Environ(), delegatedVariable+"=1")), "running systemd-run")
}

// vacate moves this process from its own v2 cgroup into a leaf below it.
func vacate(own Group) error {
	if _, err := os.Stat(filepath.Join(own[0].Dir(), "cgroup.type")); errors.Is(err, os.ErrNotExist) {
		return nil // Only the root has no type.
	}
	processes, err := os.ReadFile(filepath.Join(own[0].Dir(), "cgroup.procs"))
	if err != nil {
		return errors.WithStack(err)
	}
	if len(strings.Fields(string(processes))) > 1 {
		return errors.Errorf("real nodes need a cgroup to themselves, and %s holds other processes; "+
			"start the lab in an empty cgroup, or use simulated nodes", own[0].Dir())
	}
	leaf := own.Child("supervisor")
	if err := os.MkdirAll(leaf[0].Dir(), 0o755); err != nil {
		return errors.WithStack(err)
	}
	return leaf.Add(os.Getpid())
}

func passControllersOn(dir string) error {
	available, err := os.ReadFile(filepath.Join(dir, "cgroup.controllers"))
	if err != nil {
		return errors.WithStack(err)
	}
	for controller := range strings.FieldsSeq(string(available)) {
		if err := write(dir, "cgroup.subtree_control", "+"+controller); err != nil {
			return errors.Wrapf(err, "enabling the %s controller", controller)
		}
	}
	return nil
}
