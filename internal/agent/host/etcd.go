package host

import (
	"context"
	"crypto/tls"
	"io"
	"slices"
	"time"

	"github.com/pkg/errors"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
)

const etcdQueryTimeout = 10 * time.Second

// Etcd speaks etcd's API without its client library, which spreads requests over members and retries them.
func (local) Etcd(address string, config *tls.Config) (Etcd, error) {
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(credentials.NewTLS(config)), grpc.WithNoProxy())
	return etcdMember{conn}, errors.Wrapf(err, "failed to connect to etcd at %s", address)
}

type etcdMember struct {
	*grpc.ClientConn
}

func (m etcdMember) Peers(ctx context.Context) ([]string, error) {
	voters, err := m.otherVoters(ctx)
	var peers []string
	for _, member := range voters {
		peers = append(peers, append(member.GetClientURLs(), "")[0])
	}
	return peers, err
}

func (m etcdMember) otherVoters(ctx context.Context) ([]*etcdserverpb.Member, error) {
	ctx, cancel := context.WithTimeout(ctx, etcdQueryTimeout)
	defer cancel()
	list, err := etcdserverpb.NewClusterClient(m.ClientConn).MemberList(ctx, &etcdserverpb.MemberListRequest{})
	return slices.DeleteFunc(list.GetMembers(), func(member *etcdserverpb.Member) bool {
		return member.GetID() == list.GetHeader().GetMemberId() || member.GetIsLearner()
	}), errors.Wrap(err, "failed to list etcd's members")
}

func (m etcdMember) Leads(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, etcdQueryTimeout)
	defer cancel()
	status, err := etcdserverpb.NewMaintenanceClient(m.ClientConn).Status(ctx, &etcdserverpb.StatusRequest{})
	return err == nil && status.GetLeader() == status.GetHeader().GetMemberId(), errors.Wrap(err, "failed to ask etcd for its leader")
}

func (m etcdMember) MoveLeader(ctx context.Context, peer string) error {
	voters, err := m.otherVoters(ctx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(voters, func(member *etcdserverpb.Member) bool { return slices.Contains(member.GetClientURLs(), peer) })
	if i < 0 {
		return errors.Errorf("etcd has no member at %s", peer)
	}
	ctx, cancel := context.WithTimeout(ctx, etcdQueryTimeout)
	defer cancel()
	_, err = etcdserverpb.NewMaintenanceClient(m.ClientConn).MoveLeader(ctx, &etcdserverpb.MoveLeaderRequest{TargetID: voters[i].GetID()})
	return errors.Wrapf(err, "failed to hand etcd's leadership to %s", peer)
}

func (m etcdMember) Snapshot(ctx context.Context) (io.Reader, error) {
	stream, err := etcdserverpb.NewMaintenanceClient(m.ClientConn).Snapshot(ctx, &etcdserverpb.SnapshotRequest{})
	return &snapshotReader{stream: stream}, err
}

type snapshotReader struct {
	stream etcdserverpb.Maintenance_SnapshotClient
	unread []byte
}

func (r *snapshotReader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		piece, err := r.stream.Recv()
		if err != nil {
			return 0, err
		}
		r.unread = piece.GetBlob()
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}
