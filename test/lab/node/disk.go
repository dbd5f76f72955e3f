package node

import (
	"context"
	"embed"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"text/template"

	"github.com/google/uuid"
	"github.com/pkg/errors"
	"golang.org/x/crypto/ssh"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/artifacts"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/node/boot"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/process"
)

// files are templates of what a node has on top of Debian.
//
//go:embed files
var files embed.FS

// maskedUnits would change the kernel that the node shares with the host, or have nothing to work on.
var maskedUnits = []string{
	"systemd-sysctl.service", "systemd-modules-load.service", "modprobe@.service",
	"systemd-binfmt.service", "proc-sys-fs-binfmt_misc.automount", "proc-sys-fs-binfmt_misc.mount",
	"systemd-random-seed.service", "systemd-pstore.service", "systemd-remount-fs.service", "systemd-journald-audit.socket",
	"sys-kernel-config.mount", "sys-kernel-debug.mount", "sys-kernel-tracing.mount", "sys-fs-fuse-connections.mount", "dev-hugepages.mount",
	"getty.target", "console-getty.service",
	"apt-daily.timer", "apt-daily-upgrade.timer", "e2scrub_all.timer", "e2scrub_reap.service", "fstrim.timer",
}

func (h *host) disk() boot.Disk {
	return boot.Disk{
		Upper:      filepath.Join(h.dir, "upper"),
		Work:       filepath.Join(h.dir, "work"),
		Var:        filepath.Join(h.dir, "var"),
		MountPoint: filepath.Join(h.dir, "root"),
	}
}

func (h *host) createDisk(ctx context.Context, providerID string) error {
	disk := h.disk()
	units := filepath.Join(disk.Upper, "etc/systemd/system")
	for _, dir := range []string{disk.Work, disk.MountPoint, filepath.Join(units, "multi-user.target.wants"), filepath.Join(disk.Upper, "etc/kubernetes/manifests")} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return errors.WithStack(err)
		}
	}
	if _, err := process.Output(exec.CommandContext(ctx, "cp", "-a", filepath.Join(h.opts.Artifacts.RootFS, "var"), disk.Var)); err != nil {
		return err
	}

	links := map[string]string{"multi-user.target.wants/kubelet.service": "../kubelet.service"}
	for _, unit := range maskedUnits {
		links[unit] = os.DevNull
	}
	for name, target := range links {
		if err := os.Symlink(target, filepath.Join(units, name)); err != nil {
			return errors.WithStack(err)
		}
	}
	return renderFiles(disk.Upper, map[string]any{
		"Name":          h.id.Name,
		"MachineID":     strings.ReplaceAll(uuid.NewString(), "-", ""),
		"ProviderID":    providerID,
		"Address":       h.slot.address().Addr(),
		"PodSubnet":     h.slot.pods(),
		"Gateway":       Gateway,
		"Registry":      registryAddress,
		"SandboxImage":  artifacts.SandboxImage,
		"User":          SSHUser,
		"AuthorizedKey": strings.TrimSpace(string(ssh.MarshalAuthorizedKey(h.opts.AuthorizedKey))),
	})
}

func renderFiles(root string, values map[string]any) error {
	return fs.WalkDir(files, "files", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		path := filepath.Join(root, strings.TrimPrefix(name, "files"))
		if entry.IsDir() {
			return os.MkdirAll(path, 0o755)
		}
		parsed, err := template.ParseFS(files, name)
		if err != nil {
			return err
		}
		var content strings.Builder
		if err := parsed.Option("missingkey=error").Execute(&content, values); err != nil {
			return err
		}
		return os.WriteFile(path, []byte(content.String()), 0o644)
	})
}
