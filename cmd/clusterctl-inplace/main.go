// Clusterctl-inplace is the command line of in-place upgrades: a plugin for clusterctl or, under the name
// kubectl-inplace, for kubectl.
package main

import (
	"os"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli"
)

func main() {
	if err := cli.New(os.Args[0]).Execute(); err != nil {
		os.Exit(1) // The command has printed the error.
	}
}
