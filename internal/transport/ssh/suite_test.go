package ssh_test

import (
	"strings"
	"testing"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport/ssh"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport/transporttest"
)

func TestSharedBehaviours(t *testing.T) {
	t.Parallel()
	transporttest.Run(t, func(t *testing.T) transporttest.Node {
		t.Helper()
		r := newRig(t)
		return transporttest.Node{
			Name: "w1", Transport: ssh.New(r.config), SourceHost: "127.0.0.1",
			Disconnect: func() error {
				r.DropConnections()
				return nil
			},
			Visible: func() (string, error) { return strings.Join(r.Commands(), "\n"), nil },
		}
	})
}
