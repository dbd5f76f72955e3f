package node

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"google.golang.org/grpc"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
)

// twoRuns is a container runtime with a container that has crashed, and its successor.
type twoRuns struct {
	cri.UnimplementedRuntimeServiceServer
	dir       string
	successor *cri.ContainerStatus
}

func (*twoRuns) ListContainers(context.Context, *cri.ListContainersRequest) (*cri.ListContainersResponse, error) {
	return &cri.ListContainersResponse{Containers: []*cri.Container{
		{Id: "crashed", CreatedAt: 1, Metadata: &cri.ContainerMetadata{Attempt: 2}},
		{Id: "successor", CreatedAt: 2, Metadata: &cri.ContainerMetadata{Attempt: 3}},
	}}, nil
}

func (r *twoRuns) ContainerStatus(_ context.Context, request *cri.ContainerStatusRequest) (*cri.ContainerStatusResponse, error) {
	status := &cri.ContainerStatus{State: cri.ContainerState_CONTAINER_EXITED}
	if request.GetContainerId() == "successor" {
		status = r.successor
	}
	status.LogPath = filepath.Join(r.dir, request.GetContainerId())
	return &cri.ContainerStatusResponse{Status: status}, nil
}

func TestCrashIsQuotedWhileTheNextContainerStarts(t *testing.T) {
	const crash = "failed to open database"
	runningFor := func(d time.Duration) *cri.ContainerStatus {
		return &cri.ContainerStatus{State: cri.ContainerState_CONTAINER_RUNNING, StartedAt: time.Now().Add(-d).UnixNano()}
	}
	for name, test := range map[string]struct {
		successor *cri.ContainerStatus
		logs      map[string]string
		want      string
	}{
		"just created":                     {&cri.ContainerStatus{State: cri.ContainerState_CONTAINER_CREATED}, map[string]string{"crashed": crash}, crash},
		"just started":                     {runningFor(0), map[string]string{"crashed": crash, "successor": "starting"}, crash},
		"crashed while it was being asked": {runningFor(0), map[string]string{"successor": crash}, crash},
		"crashed too":                      {&cri.ContainerStatus{State: cri.ContainerState_CONTAINER_EXITED}, map[string]string{"crashed": crash, "successor": "no space"}, "no space"},
		"running for long":                 {runningFor(time.Hour), map[string]string{"crashed": crash, "successor": "no leader"}, "no leader"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			// A test's own directory has too long a name for a socket.
			dir, err := os.MkdirTemp("", "cri") //nolint:usetesting // See above.
			g.Expect(err).NotTo(HaveOccurred())
			defer os.RemoveAll(dir)
			for id, line := range test.logs {
				g.Expect(os.WriteFile(filepath.Join(dir, id), []byte("2026-01-10T02:00:00Z stderr F "+line+"\n"), 0o600)).To(Succeed())
			}
			listener, err := (&net.ListenConfig{}).Listen(t.Context(), "unix", filepath.Join(dir, "socket"))
			g.Expect(err).NotTo(HaveOccurred())
			server := grpc.NewServer()
			cri.RegisterRuntimeServiceServer(server, &twoRuns{dir: dir, successor: test.successor})
			go func() { _ = server.Serve(listener) }()
			defer server.Stop()

			runtime, err := host.Local().Runtime(listener.Addr().String())
			g.Expect(err).NotTo(HaveOccurred())
			defer runtime.Close()
			g.Expect(Node{Host: host.Local()}.lastRun(t.Context(), runtime, Etcd)).To(Equal(&Trouble{Component: Etcd, Restarts: 3, Log: []string{test.want}}))
		})
	}
}
