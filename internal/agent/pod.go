package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

const (
	// nodeRoot is the node's file system with all its mounts, for a pod that shares the node's processes.
	nodeRoot = "/proc/1/root"
	// nodePath replaces the image's PATH, which says nothing of the node.
	nodePath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/bin"

	// maxResultBytes is as much of a termination message as the kubelet keeps.
	maxResultBytes = 4096
)

// Deliver is the agent as the only program of a privileged pod. It does what a login does over SSH: it puts the
// agent on the node, and submits the job. It returns the exit code.
func Deliver(ctx context.Context, streams Streams) int {
	code, err := deliver(ctx, streams)
	if err != nil {
		fmt.Fprintln(streams.Err, "inplace-agent:", err)
		return 1
	}
	return code
}

func deliver(ctx context.Context, streams Streams) (int, error) {
	// The pod's own files are out of reach once the node is entered.
	input, err := os.Open(wire.PodJobFile)
	if err != nil {
		return 0, errors.Wrap(err, "this command is for the manager's pods, and found no job")
	}
	defer input.Close()
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return 0, errors.Wrap(err, "failed to read the agent")
	}
	defer self.Close()
	result, err := os.OpenFile(wire.PodResultFile, os.O_WRONLY, 0)
	if err != nil {
		return 0, errors.Wrap(err, "failed to open the termination message")
	}
	defer result.Close()

	if err := enterNode(); err != nil {
		return 0, errors.Wrap(err, "failed to enter the node, for which the pod must be privileged and have hostPID")
	}
	installed, err := install(self, wire.AgentsDir)
	if err != nil {
		return 0, errors.Wrap(err, "failed to put the agent on the node")
	}

	streams.In = input
	streams.Out = io.MultiWriter(streams.Out, &wire.Decoder{Frame: func(payload []byte) error { return writeResult(result, payload) }})
	return Main(ctx, installedAt{host.Local(), installed}, []string{wire.SubmitCommand}, streams), nil
}

// enterNode changes the root and not the mount namespace, which a program with threads cannot do as a whole.
// That is enough to reach systemd, and the job runs under systemd with nothing of the pod about it.
func enterNode() error {
	if err := syscall.Chroot(nodeRoot); err != nil {
		return err
	}
	if err := os.Chdir("/"); err != nil {
		return err
	}
	return os.Setenv("PATH", nodePath)
}

// installedAt has systemd run the node's copy of the agent, which outlives the pod's.
type installedAt struct {
	host.Host

	path string
}

func (i installedAt) Executable() (string, error) { return i.path, nil }

// writeResult writes a journal if it is final, with as much of the end of its log as fits. One that does not fit
// even without is left to the pod's log.
func writeResult(to io.Writer, payload []byte) error {
	var journal job.Journal
	if err := json.Unmarshal(payload, &journal); err != nil || journal.State == job.Running {
		return err
	}
	for len(payload) > maxResultBytes {
		if len(journal.Log) == 0 {
			return nil
		}
		journal.Log = journal.Log[1:]
		var err error
		if payload, err = json.Marshal(journal); err != nil {
			return err
		}
	}
	_, err := to.Write(payload)
	return errors.Wrap(err, "failed to write the termination message")
}
