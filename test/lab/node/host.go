package node

import (
	"cmp"
	"context"
	"encoding/json"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/pkg/errors"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/cgroup"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/infra"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/node/boot"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/process"
)

const (
	pidFile      = "init.pid"
	pollInterval = 250 * time.Millisecond

	defaultAPIServerPort = 6443
)

// ID names a node within a lab.
type ID struct{ Namespace, Cluster, Name string }

// String returns a name that is fit for a file or a cgroup.
func (id ID) String() string { return id.Namespace + "_" + id.Cluster + "_" + id.Name }

// Command returns a command that runs as root on a node of the Backend whose Options.Dir is dir.
// Like a console, it works whatever the state of the node's network and sshd.
func Command(ctx context.Context, dir string, id ID, args ...string) (*exec.Cmd, error) {
	pid, err := os.ReadFile(filepath.Join(dir, id.String(), pidFile))
	if err != nil {
		return nil, errors.Errorf("cluster %s has no real node %s; `kubectl get labmachines` lists its nodes, and simulated ones run no commands", id.Cluster, id.Name)
	}
	// Until its init has become systemd, a node still sees the host's files.
	if name, err := os.ReadFile(filepath.Join("/proc", string(pid), "comm")); err != nil || string(name) != "systemd\n" {
		return nil, errors.Errorf("node %s is off, or its systemd has not started", id.Name)
	}
	cmd := exec.CommandContext(ctx, "nsenter", append([]string{"--target", string(pid), "--all", "--"}, args...)...)
	cmd.Env = []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root", "TERM=" + os.Getenv("TERM")}
	// Killing nsenter leaves its child, which would keep Wait reading.
	cmd.WaitDelay = time.Second
	return cmd, nil
}

// host is one real node.
type host struct {
	opts   Options
	id     ID
	slot   slot
	dir    string
	cgroup cgroup.Group

	bootOnce sync.Once
	bootErr  error

	// layer holds the binaries of the version that the node was created with.
	layer string
	init  *process.Process
	// journal is the nsenter that copies the node's journal.
	journal *process.Process
}

func newHost(opts Options, id ID, s slot) *host {
	return &host{opts: opts, id: id, slot: s, dir: filepath.Join(opts.Dir, id.String()), cgroup: opts.Cgroup.Child(id.String())}
}

// apiServer is where the balancer looks for it. A cluster with another bind port names that in its network.
func (h *host) apiServer(cluster *clusterv1.Cluster) string {
	port := cmp.Or(cluster.Spec.ClusterNetwork.APIServerPort, defaultAPIServerPort)
	return net.JoinHostPort(h.slot.address().Addr().String(), strconv.Itoa(int(port)))
}

func (h *host) logPath(what string) string {
	return filepath.Join(h.opts.LogDir, h.id.String()+"."+what+".log")
}

func (h *host) boot(ctx context.Context, node infra.Node) error {
	version := node.Version
	if h.layer = h.opts.Artifacts.Layers[version]; h.layer == "" {
		return errors.Errorf("the lab was started without %s; add it to its versions", version)
	}
	config, err := parseCloudConfig(node.BootstrapData)
	if err != nil {
		return err
	}
	if err := h.createDisk(ctx, node.ProviderID); err != nil {
		return errors.Wrap(err, "creating the disk")
	}
	if err := h.start(ctx); err != nil {
		return err
	}
	if err := config.apply(ctx, h); err != nil {
		return err
	}
	// The kubelet registers the Node with its provider ID.
	return h.await(ctx, "kubectl", "--kubeconfig=/etc/kubernetes/kubelet.conf", "get", "node", h.id.Name)
}

// start brings the node up from what its disk holds.
func (h *host) start(ctx context.Context) error {
	if err := h.powerOn(); err != nil {
		return errors.Wrap(err, "powering on")
	}
	if err := h.await(ctx, "systemctl", "is-active", "containerd.service"); err != nil {
		return err
	}
	if err := h.await(ctx, "systemctl", "is-active", "ssh.service"); err != nil {
		return err
	}
	return h.followJournal()
}

// powerOn starts node-init, which waits on its standard input until it has cgroups and a network device.
func (h *host) powerOn() error {
	if err := h.cgroup.Create(); err != nil {
		return err
	}
	cmd := exec.Command(h.opts.Init)
	cmd.SysProcAttr = ownNamespaces()
	input, err := cmd.StdinPipe()
	if err != nil {
		return errors.WithStack(err)
	}
	defer input.Close()
	if h.init, err = process.Start(cmd, h.logPath("init")); err != nil {
		return err
	}
	if err := h.cgroup.Add(h.init.PID()); err != nil {
		return err
	}
	if err := plugIn(h.slot, h.init.PID()); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(h.dir, pidFile), []byte(strconv.Itoa(h.init.PID())), 0o600); err != nil {
		return errors.WithStack(err)
	}
	return errors.WithStack(json.NewEncoder(input).Encode(boot.Config{
		Hostname: h.id.Name,
		Image:    []string{h.layer, h.opts.Artifacts.RootFS},
		Disk:     h.disk(),
		Cgroup:   h.cgroup,
		Address:  h.slot.address(),
		Routes:   h.slot.routes(),
	}))
}

// followJournal copies the node's journal to the lab's logs, where it outlives the node.
func (h *host) followJournal() error {
	cmd, err := h.command(context.Background(), "journalctl", "--follow", "--lines=all", "--output=short-precise")
	if err != nil {
		return err
	}
	h.journal, err = process.Start(cmd, h.logPath("journal")) // It ends with the node's PID namespace.
	return err
}

// awaitShutdown has to wake nsenter, which stops itself when systemd stops its child on the way down. The child
// would then never be reaped, and init could not end.
func (h *host) awaitShutdown(ctx context.Context) error {
	for {
		select {
		case <-h.init.Exited():
			return nil
		case <-ctx.Done():
			return errors.Wrapf(ctx.Err(), "node %s has not shut down", h.id.Name)
		case <-time.After(pollInterval):
			h.journal.Continue()
		}
	}
}

// powerOff ends every process of the node at once, and leaves its disk.
func (h *host) powerOff() error {
	if h.journal != nil {
		h.journal.Continue() // As in awaitShutdown.
	}
	if h.init != nil {
		h.init.Kill()
	}
	if err := unplug(h.slot); err != nil {
		return err
	}
	return cgroup.Remove(h.cgroup)
}

func (h *host) destroy() error {
	if err := h.powerOff(); err != nil {
		return err
	}
	return errors.WithStack(os.RemoveAll(h.dir))
}

func (h *host) command(ctx context.Context, args ...string) (*exec.Cmd, error) {
	return Command(ctx, h.opts.Dir, h.id, args...)
}

func (h *host) run(ctx context.Context, input string, args ...string) error {
	cmd, err := h.command(ctx, args...)
	if err != nil {
		return err
	}
	cmd.Stdin = strings.NewReader(input)
	_, err = process.Output(cmd)
	return err
}

// await runs a command on the node until it succeeds.
func (h *host) await(ctx context.Context, args ...string) error {
	for {
		err := h.run(ctx, "", args...)
		if err == nil {
			return nil
		}
		select {
		case <-h.init.Exited():
			return h.init.Err()
		case <-ctx.Done():
			return errors.Wrap(err, "the node did not come up in time")
		case <-time.After(pollInterval):
		}
	}
}
