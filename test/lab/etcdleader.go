package lab

import (
	"context"
	"encoding/json"
	stderrors "errors"
	"fmt"

	"github.com/pkg/errors"
)

// EtcdLeader is the member that leads a cluster's etcd. Every election raises the term.
type EtcdLeader struct {
	Node string
	Term uint64
}

// EtcdLeader asks the members on the given real nodes, of which some may be down, until one says that it leads.
func (c *Cluster) EtcdLeader(ctx context.Context, nodes ...string) (EtcdLeader, error) {
	const pki = "/etc/kubernetes/pki/etcd/"
	problems := []error{errors.Errorf("none of %v leads the etcd of Cluster %s", nodes, c.Key(""))}
	for _, node := range nodes {
		var status struct {
			Header struct {
				Member string `json:"member_id"`
			} `json:"header"`
			Leader string `json:"leader"`
			Term   uint64 `json:"raftTerm,string"`
		}
		answer, err := c.Exec(ctx, node, "curl", "--silent", "--show-error", "--fail", "--max-time", "10", "--data", "{}",
			"--cacert", pki+"ca.crt", "--cert", pki+"healthcheck-client.crt", "--key", pki+"healthcheck-client.key",
			"https://127.0.0.1:2379/v3/maintenance/status")
		if err == nil {
			err = json.Unmarshal([]byte(answer), &status)
		}
		if err == nil && status.Leader == status.Header.Member {
			return EtcdLeader{Node: node, Term: status.Term}, nil
		}
		problems = append(problems, err)
	}
	return EtcdLeader{}, stderrors.Join(problems...)
}

// CheckHandedOver returns nil if a leader was asked to take over by the one before it. Otherwise it was elected after
// a timeout, during which etcd served nobody.
func (c *Cluster) CheckHandedOver(ctx context.Context, leader EtcdLeader) error {
	request := fmt.Sprintf("[term %d] received MsgTimeoutNow", leader.Term-1)
	_, err := c.Exec(ctx, leader.Node, "sh", "-c", `grep -qF "$1" /var/log/pods/kube-system_etcd-*/etcd/*.log`, "sh", request)
	return errors.Wrapf(err, "looking for %q in etcd's log", request)
}
