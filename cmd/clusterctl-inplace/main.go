// Clusterctl-inplace is the command line of in-place upgrades: a plugin for clusterctl or, under the name
// kubectl-inplace, for kubectl.
package main

import (
	"os"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args)) }
