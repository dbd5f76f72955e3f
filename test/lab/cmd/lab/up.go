package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/artifacts"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/process"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sandbox"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

const (
	clusterTimeout = 20 * time.Minute

	// readyLine is the last that the lab's process writes to its standard output.
	readyLine = "The lab is up."
)

type upFlags struct {
	options lab.Options
	cluster lab.ClusterSpec
}

func upCommand() *cobra.Command {
	f := upFlags{cluster: lab.ClusterSpec{Namespace: clusterNamespace, Name: clusterName}}
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Start a lab with the cluster " + clusterName + ", and leave it running",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.complete(); err != nil {
				return err
			}
			if _, inside := sandbox.Inside(); inside {
				return f.serve(cmd.Context())
			}
			return f.launch(cmd.Context())
		},
	}
	flags := cmd.Flags()
	flags.Int32Var(&f.cluster.ControlPlanes, "control-planes", 1, "how many control-plane nodes")
	flags.Int32Var(&f.cluster.Workers, "workers", 1, "how many workers")
	flags.StringVar(&f.cluster.Version, "version", lab.OldVersion, "the Kubernetes version that the cluster starts at")
	addTransportFlag(cmd, &f.cluster.Transport)
	flags.BoolVar(&f.options.Simulated, "simulated", false, "simulate the nodes, which needs no root")
	flags.BoolVar(&f.options.WithoutManager, "without-manager", false, "leave the manager out, to see what Cluster API does alone")
	return cmd
}

func (f *upFlags) complete() error {
	if err := checkTransport(f.cluster.Transport, f.options.Simulated); err != nil {
		return err
	}
	switch {
	case f.cluster.ControlPlanes < 1 || f.cluster.ControlPlanes%2 == 0:
		return errors.New("--control-planes must be 1, 3, 5 or another odd number, for etcd's quorum")
	case f.cluster.Workers < 0:
		return errors.New("--workers cannot be negative")
	}
	start, err := version.Parse(f.cluster.Version)
	if err != nil {
		return errors.Wrap(err, "--version")
	}
	f.cluster.Version = start.String()
	f.options.Versions = versionsFrom(start)
	f.options.Progress, f.options.Plugin = os.Stdout, true
	return nil
}

func addTransportFlag(cmd *cobra.Command, transport *lab.Transport) {
	cmd.Flags().StringVar((*string)(transport), "transport", string(lab.SSH), "how the manager reaches the nodes: ssh or pod")
}

func checkTransport(transport lab.Transport, simulated bool) error {
	switch {
	case transport != lab.SSH && transport != lab.Pod:
		return errors.Errorf("there is no transport %q; use --transport ssh or --transport pod", transport)
	case transport == lab.Pod && simulated:
		return lab.ErrSimulatedPod
	default:
		return nil
	}
}

// versionsFrom returns start, and the newest patch of its minor and of each later one: where a cluster can go.
func versionsFrom(start version.Version) []string {
	versions := []string{start.String()}
	var newer version.Version
	for _, text := range slices.Backward(artifacts.NodeVersions) {
		v := version.MustParse(text)
		if v.Compare(start) > 0 && !v.SameMinor(newer) {
			versions = append(versions, text)
		}
		newer = v
	}
	return versions
}

// launch starts the lab's process in the background and passes on its progress until it is ready.
func (f *upFlags) launch(ctx context.Context) (err error) {
	if err := f.options.CheckHost(); err != nil {
		return err
	}
	if f.options.Dir, err = labDir(); err != nil {
		return err
	}
	dir := f.options.Dir
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	server := exec.Command("/proc/self/exe")
	server.Args = os.Args
	progress, err := server.StdoutPipe()
	if err != nil {
		return errors.WithStack(err)
	}
	if err := lab.Launch(ctx, f.options, server, sandbox.Detached); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = server.Process.Kill() })()
	if relayUntilReady(progress) {
		fmt.Printf("Its logs are in %s. Try:\n  %[2]s inplace plan %[3]s --to %[4]s\n  %[2]s kubectl annotate labcluster %[3]s inplace.cluster.x-k8s.io/version=%[4]s\n",
			dir.Logs(), os.Args[0], clusterName, lab.NewVersion)
		return nil
	}

	_ = server.Wait() // Its log says more than its exit code.
	if err := dir.Down(); err != nil {
		return err
	}
	output, _ := os.ReadFile(dir.Log("lab"))
	return errors.Errorf("the lab did not come up; its logs are in %s\n%s", dir.Logs(), process.Tail(output))
}

func relayUntilReady(progress io.Reader) (ready bool) {
	for lines := bufio.NewScanner(progress); lines.Scan(); {
		fmt.Println(lines.Text())
		if lines.Text() == readyLine {
			return true
		}
	}
	return false
}

// serve is the lab's process. It runs until it is killed.
func (f *upFlags) serve(ctx context.Context) error {
	dir, _ := sandbox.Inside()
	errorLog, err := os.Create(lab.Dir(dir).Log("lab"))
	if err != nil {
		return errors.WithStack(err)
	}
	if err := unix.Dup2(int(errorLog.Fd()), unix.Stderr); err != nil {
		return errors.WithStack(err)
	}
	l, err := lab.Start(ctx, f.options)
	if err != nil {
		return err
	}
	if _, err := createCluster(ctx, l, f.cluster); err != nil {
		return err
	}
	fmt.Println(readyLine)

	// What is left of a failed lab stays up to be looked at.
	<-l.Failed()
	log.Printf("A part of the lab failed: %v", l.Err())
	select {}
}

func createCluster(ctx context.Context, l *lab.Lab, spec lab.ClusterSpec) (*lab.Cluster, error) {
	say("Creating Cluster %s at %s (control-plane nodes: %d, workers: %d)", spec.Name, spec.Version, spec.ControlPlanes, spec.Workers)
	ctx, cancel := context.WithTimeout(ctx, clusterTimeout)
	defer cancel()
	return l.CreateCluster(ctx, spec)
}

var say = log.New(os.Stdout, "", log.Ltime).Printf
