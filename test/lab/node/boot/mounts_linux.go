package boot

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/uuid"
	"github.com/pkg/errors"
	"golang.org/x/sys/unix"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/cgroup"
)

// kubeletSysctls are the settings that the kubelet insists on, and writes unless it finds them. They are the
// host's, so the node sees plain files with those values instead.
var kubeletSysctls = map[string]string{
	"vm/overcommit_memory":      "1",
	"vm/panic_on_oom":           "0",
	"kernel/panic":              "10",
	"kernel/panic_on_oops":      "1",
	"kernel/keys/root_maxkeys":  "1000000",
	"kernel/keys/root_maxbytes": "25000000",
}

// devices are all that a node has. kmsg, which the kubelet must be able to open, is another null.
var devices = map[string]uint64{
	"null": unix.Mkdev(1, 3), "zero": unix.Mkdev(1, 5), "full": unix.Mkdev(1, 7), "random": unix.Mkdev(1, 8),
	"urandom": unix.Mkdev(1, 9), "tty": unix.Mkdev(5, 0), "kmsg": unix.Mkdev(1, 3),
}

// tree builds the node's file systems below root. After its first error it does nothing, so that the steps
// can be read as a list.
type tree struct {
	root string
	err  error
}

func mountRoot(config Config) error {
	disk := config.Disk
	t := &tree{root: disk.MountPoint}
	t.do("making mounts private", func() error { return unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "") })
	t.mount("overlay", "/", 0, fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s", strings.Join(config.Image, ":"), disk.Upper, disk.Work))
	t.bind(disk.Var, "/var")
	t.mount("tmpfs", "/run", unix.MS_NOSUID|unix.MS_NODEV, "mode=755")
	t.mountProc()
	t.mount("sysfs", "/sys", unix.MS_RDONLY, "")
	t.mountCgroups(config.Cgroup)
	t.mountDev()

	t.do("entering the root", func() error { return os.Chdir(t.root) })
	t.do("switching the root", func() error { return unix.PivotRoot(".", ".") })
	t.do("detaching the host's root", func() error { return unix.Unmount(".", unix.MNT_DETACH) })
	t.do("entering the root", func() error { return os.Chdir("/") })
	// The kubelet's volumes reach containers by mount propagation.
	t.do("sharing mounts", func() error { return unix.Mount("", "/", "", unix.MS_REC|unix.MS_SHARED, "") })
	return t.err
}

func (t *tree) mountProc() {
	t.mount("proc", "/proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "")
	t.bind(t.path("/proc/sys"), "/proc/sys")
	t.bind(t.path("/proc/sys/net"), "/proc/sys/net") // It stays writable: those settings are the node's own.
	t.makeReadOnly("/proc/sys")
	if _, err := os.Stat(t.path("/proc/sysrq-trigger")); err == nil {
		t.bind(t.path("/proc/sysrq-trigger"), "/proc/sysrq-trigger")
		t.makeReadOnly("/proc/sysrq-trigger")
	}
	for name, value := range kubeletSysctls {
		t.coverSysctl(name, value)
	}
	t.coverSysctl("kernel/random/boot_id", uuid.NewString())
}

func (t *tree) coverSysctl(name, value string) {
	cover := t.path("/run/sysctl." + strings.ReplaceAll(name, "/", "."))
	t.do("writing "+cover, func() error { return os.WriteFile(cover, []byte(value+"\n"), 0o644) })
	t.bind(cover, "/proc/sys/"+name)
}

// mountCgroups mounts the hierarchies that the host has. In the cgroup namespace, each shows the node's cgroup as its root.
func (t *tree) mountCgroups(group cgroup.Group) {
	if group.Unified() {
		t.mount("cgroup2", cgroup.Root, 0, "")
		return
	}
	t.mount("tmpfs", cgroup.Root, 0, "mode=755")
	for _, member := range group {
		switch {
		case member.Controllers == "":
			t.mount("cgroup2", member.MountPoint, 0, "")
		case strings.HasPrefix(member.Controllers, "name="):
			t.mount("cgroup", member.MountPoint, 0, "none,"+member.Controllers)
		default:
			t.mount("cgroup", member.MountPoint, 0, member.Controllers)
		}
		if controllers := strings.Split(member.Controllers, ","); len(controllers) > 1 {
			for _, controller := range controllers {
				t.symlink(member.Controllers, filepath.Join(cgroup.Root, controller))
			}
		}
	}
	// Otherwise systemd would mount hierarchies that the host has not, and take their controllers from it.
	t.makeReadOnly(cgroup.Root)
}

func (t *tree) mountDev() {
	t.mount("tmpfs", "/dev", unix.MS_NOSUID, "mode=755")
	for name, number := range devices {
		path := t.path("/dev/" + name)
		t.do("creating "+path, func() error { return unix.Mknod(path, unix.S_IFCHR, int(number)) })
		t.do("opening up "+path, func() error { return unix.Chmod(path, 0o666) })
	}
	t.mount("devpts", "/dev/pts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=620,gid=5")
	t.symlink("pts/ptmx", "/dev/ptmx")
	t.mount("tmpfs", "/dev/shm", unix.MS_NOSUID|unix.MS_NODEV, "")
}

func (t *tree) path(inNode string) string { return filepath.Join(t.root, inNode) }

func (t *tree) do(what string, step func() error) {
	if t.err == nil {
		t.err = errors.Wrap(step(), what)
	}
}

func (t *tree) mount(fsType, target string, flags uintptr, options string) {
	t.do("creating "+target, func() error { return os.MkdirAll(t.path(target), 0o755) })
	t.do("mounting "+fsType+" on "+target, func() error { return unix.Mount(fsType, t.path(target), fsType, flags, options) })
}

func (t *tree) bind(source, target string) {
	t.do("binding "+target, func() error { return unix.Mount(source, t.path(target), "", unix.MS_BIND, "") })
}

func (t *tree) makeReadOnly(target string) {
	t.do("making "+target+" read-only", func() error {
		return unix.Mount("", t.path(target), "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY, "")
	})
}

func (t *tree) symlink(target, name string) {
	t.do("linking "+name, func() error { return os.Symlink(target, t.path(name)) })
}
