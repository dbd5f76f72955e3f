package host

import (
	"context"
	"crypto/tls"
	"io"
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
	ctx, cancel := context.WithTimeout(ctx, etcdQueryTimeout)
	defer cancel()
	list, err := etcdserverpb.NewClusterClient(m.ClientConn).MemberList(ctx, &etcdserverpb.MemberListRequest{})
	if err != nil {
		return nil, errors.Wrap(err, "failed to list etcd's members")
	}
	var peers []string
	for _, member := range list.GetMembers() {
		if member.GetID() != list.GetHeader().GetMemberId() && !member.GetIsLearner() {
			peers = append(peers, append(member.GetClientURLs(), "")[0])
		}
	}
	return peers, nil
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
