// Package agent is inplace-agent, which carries out jobs on a node.
//
// A transport calls "submit", which records the job, has systemd start "run" for it, and reports the journal
// until the job ends. Only "run" does any work, so the connection may be lost at any time.
package agent

import (
	"context"
	"fmt"
	"io"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/backup"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/store"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/build"
)

const runCommand = "run"

const usage = `inplace-agent upgrades this Kubernetes node on behalf of Cluster API In-Place. Run it as root.

  inplace-agent status [JOB]   list this node's jobs, or show the steps of one
  inplace-agent logs [JOB]     print the log of a job, by default the newest
  inplace-agent rollback       return the node to its state before the current or last upgrade or maintenance
  inplace-agent rollback upgrade
                               the same for the last upgrade, though maintenance has followed it
  inplace-agent version        print the version of this agent

Called by the manager and by systemd:

  inplace-agent submit         start or resume the job on standard input, and follow it
  inplace-agent deliver        from a pod: put the agent on the node, and submit the pod's job
  inplace-agent run JOB        carry out a job that has been submitted
`

// Streams are a process's standard input, output and error.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

type agent struct {
	host  host.Host
	store store.Store
}

// Main runs the command line in args, which excludes the program's name, and returns the exit code. A job that
// fails is an answer like any other: the code is 0 whenever the agent did what it was asked.
func Main(ctx context.Context, h host.Host, args []string, streams Streams) int {
	a := agent{host: h, store: store.Store{Files: h}}

	var command, id string
	if len(args) == 1 || len(args) == 2 {
		command = args[0]
	}
	if len(args) == 2 {
		id = args[1]
	}

	var err error
	switch {
	case command == wire.SubmitCommand && id == "":
		err = a.submit(ctx, streams.In, streams.Out)
	case command == runCommand && id != "":
		err = a.run(ctx, id)
	case command == "status":
		err = a.status(streams.Out, id)
	case command == "logs":
		err = a.logs(streams.Out, id)
	case command == "rollback" && id == "":
		err = a.rollback(ctx, streams.Out, backup.Last)
	case command == "rollback" && id == "upgrade":
		err = a.rollback(ctx, streams.Out, backup.Open)
	case command == "version" && id == "":
		_, err = fmt.Fprintln(streams.Out, build.Version())
	case command == "help" || command == "--help" || command == "-h":
		_, err = io.WriteString(streams.Out, usage)
	default:
		fmt.Fprint(streams.Err, usage)
		return 2
	}
	if err != nil {
		fmt.Fprintln(streams.Err, "inplace-agent:", err)
		return 1
	}
	return 0
}
