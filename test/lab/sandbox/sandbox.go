// Package sandbox runs the current program again in private network, PID and mount namespaces.
//
// The network namespace has no route out. The program is the first process of the PID namespace, so however it
// ends, the kernel ends everything that it started, and the mounts and network devices go with them.
package sandbox

import (
	"os"
	"path/filepath"

	"github.com/pkg/errors"
	"golang.org/x/sys/unix"
)

// dirVariable tells a process that it is in a sandbox, and which directory that sandbox owns.
const dirVariable = "INPLACE_LAB_SANDBOX"

// Lifetime says how long a sandbox may run.
type Lifetime int

const (
	// Attached sandboxes are killed when the thread that started them ends.
	Attached Lifetime = iota
	// Detached sandboxes run until Kill.
	Detached
)

// Inside returns the directory of the sandbox that this process was started in, if any.
func Inside() (dir string, inside bool) {
	return os.LookupEnv(dirVariable)
}

// Find returns the first process of the sandbox that owns dir, if one is running.
//
// That process holds a lock, and the kernel names the holder in the terms of whoever asks. Unlike a PID file,
// this cannot go stale and point at a stranger. The holder must not call Find: closing the file would unlock it.
func Find(dir string) (pid int, running bool, err error) {
	file, err := os.Open(lockPath(dir))
	if os.IsNotExist(err) {
		return 0, false, nil
	} else if err != nil {
		return 0, false, errors.WithStack(err)
	}
	defer file.Close()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	if err := unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock); err != nil {
		return 0, false, errors.Wrapf(err, "asking who has locked %s", file.Name())
	}
	if lock.Type == unix.F_UNLCK {
		return 0, false, nil
	}
	if lock.Pid <= 0 {
		return 0, false, errors.Errorf("the lab in %s was started from another PID namespace; reach it from there", dir)
	}
	return int(lock.Pid), true, nil
}

func lockPath(dir string) string { return filepath.Join(dir, "sandbox.lock") }
