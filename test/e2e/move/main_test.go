//go:build e2e && e2efull

// Package move has the real clusterctl move clusters between two management clusters, each with Cluster API's real
// controllers and the manager. The nodes are simulated, so it needs no root.
package move

import (
	"context"
	"flag"
	"os"
	"testing"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

var first, second *lab.Lab

func TestMain(m *testing.M) {
	// The tests mostly wait, so more of them can run at once than there are cores.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	os.Exit(lab.Run(lab.Options{Simulated: true, Clusterctl: true}, func(ctx context.Context, l *lab.Lab) (err error) {
		first = l
		if second, err = l.StartSecond(ctx); err != nil {
			return err
		}
		if m.Run() != 0 {
			return errors.New("tests failed")
		}
		return nil
	}))
}
