// Command inplace-agent carries out the manager's jobs on a node. See docs/agent.md.
package main

import (
	"context"
	"os"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
)

// No signal is handled: the journal makes dying safe at any point, and one way to stop is easier to trust than two.
func main() {
	streams := agent.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}
	// This command moves the whole process onto the node, so it cannot be run over a given host as the others can.
	if len(os.Args) == 2 && os.Args[1] == wire.PodCommand {
		os.Exit(agent.Deliver(context.Background(), streams))
	}
	os.Exit(agent.Main(context.Background(), host.Local(), os.Args[1:], streams))
}
