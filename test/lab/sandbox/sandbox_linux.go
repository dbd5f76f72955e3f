package sandbox

import (
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/pkg/errors"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

const remedy = "the lab needs root or unprivileged user namespaces: run it with sudo, or have them allowed " +
	"(user.max_user_namespaces above 0; on Ubuntu, kernel.apparmor_restrict_unprivileged_userns=0; " +
	"a container must be privileged)"

// Start starts cmd as the first process of a new sandbox that owns dir. That process must call Enter.
func Start(cmd *exec.Cmd, dir string, lifetime Lifetime) error {
	cmd.Env = append(withoutProxies(cmd.Environ()), dirVariable+"="+dir)
	// In a session of its own, the sandbox gets no signal from the terminal: whoever started it decides.
	attributes := &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWPID | unix.CLONE_NEWNS, Setsid: true}
	if lifetime == Attached {
		attributes.Pdeathsig = unix.SIGKILL
	}
	if os.Geteuid() != 0 {
		attributes.Cloneflags |= unix.CLONE_NEWUSER
		attributes.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	cmd.SysProcAttr = attributes
	return errors.Wrap(cmd.Start(), remedy)
}

// Enter makes the namespaces usable and claims dir. What the process starts from here on is an ordinary
// program again, and may start a sandbox of its own.
func Enter(dir string) error {
	if os.Getpid() != 1 {
		return errors.Errorf("%s is set outside a sandbox; unset it", dirVariable)
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return errors.Wrap(err, "making mounts private; "+remedy)
	}
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return errors.Wrap(err, "mounting /proc; "+remedy)
	}
	if err := netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "lo"}}); err != nil {
		return errors.Wrap(err, "bringing up the loopback device; "+remedy)
	}

	// A bare descriptor, because an os.File would be closed, and so unlocked, by the garbage collector.
	fd, err := unix.Open(lockPath(dir), unix.O_RDWR|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return errors.Wrapf(err, "creating %s", lockPath(dir))
	}
	if err := unix.FcntlFlock(uintptr(fd), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}); err != nil {
		return errors.Wrapf(err, "another lab is running in %s", dir)
	}

	return errors.WithStack(os.Unsetenv(dirVariable))
}

// Join returns a command that runs args in the running sandbox that owns dir, in the current directory.
// It takes nsenter, since a program with several threads cannot join a user or mount namespace.
func Join(dir string, args ...string) (*exec.Cmd, error) {
	pid, running, err := Find(dir)
	if err != nil {
		return nil, err
	}
	if !running {
		return nil, errors.Errorf("no lab is running in %s; start one with `bin/lab up`, or set LAB_DIR", dir)
	}
	workingDir, err := os.Getwd()
	if err != nil {
		return nil, errors.WithStack(err)
	}
	flags := []string{"--target", strconv.Itoa(pid), "--net", "--pid", "--mount", "--wd=" + workingDir}
	if os.Geteuid() != 0 {
		flags = append(flags, "--user", "--preserve-credentials")
	}
	cmd := exec.Command("nsenter", slices.Concat(flags, []string{"--"}, args)...)
	cmd.Env = withoutProxies(cmd.Environ())
	return cmd, nil
}

// withoutProxies drops HTTPS_PROXY and its like, since no proxy can be reached from a sandbox.
func withoutProxies(environment []string) []string {
	return slices.DeleteFunc(environment, func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return strings.HasSuffix(strings.ToUpper(name), "_PROXY")
	})
}

// Kill ends the sandbox that owns dir, if there is one, and returns once all of its processes are gone.
func Kill(dir string) error {
	pid, running, err := Find(dir)
	if err != nil || !running {
		return err
	}
	process, err := unix.PidfdOpen(pid, 0)
	if errors.Is(err, unix.ESRCH) {
		return nil
	} else if err != nil {
		return errors.Wrapf(err, "finding process %d", pid)
	}
	defer unix.Close(process)
	if err := unix.PidfdSendSignal(process, unix.SIGKILL, nil, 0); err != nil && !errors.Is(err, unix.ESRCH) {
		return errors.Wrapf(err, "killing process %d", pid)
	}
	// The first process of a PID namespace is the last to end.
	for {
		_, err := unix.Poll([]unix.PollFd{{Fd: int32(process), Events: unix.POLLIN}}, -1)
		if !errors.Is(err, unix.EINTR) {
			return errors.Wrapf(err, "waiting for process %d to end", pid)
		}
	}
}
