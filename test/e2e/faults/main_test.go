//go:build e2e && e2efull

// Package faults breaks real nodes in the middle of their upgrades, while a client writes to their cluster.
// It needs root on Linux.
//
// An upgrade is mostly waiting, so each test takes one cluster through a chain of faults, and the tests run at once.
package faults

import (
	"flag"
	"testing"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

var theLab *lab.Lab

func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	lab.Main(m, lab.Options{}, func(l *lab.Lab) { theLab = l })
}
