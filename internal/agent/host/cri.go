package host

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

const (
	// criQueryTimeout bounds every call but a pull, which takes as long as the link needs.
	criQueryTimeout = 30 * time.Second
	// criMaxMessageBytes is the kubelet's own limit.
	criMaxMessageBytes = 16 << 20
	// startingTime is how long a restarted container is given to fail as it did before.
	startingTime = 30 * time.Second

	podNamespaceLabel = "io.kubernetes.pod.namespace"
	podNameLabel      = "io.kubernetes.pod.name"
)

// Runtime speaks CRI itself, as kubeadm has done since 1.31, because a host need not have crictl.
func (local) Runtime(endpoint string) (Runtime, error) {
	socket := strings.TrimPrefix(endpoint, "unix://")
	if !strings.HasPrefix(socket, "/") {
		return nil, errors.Errorf("the container runtime's endpoint %q is not a Unix socket", endpoint)
	}
	conn, err := grpc.NewClient("unix://"+socket,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(criMaxMessageBytes)))
	if err != nil {
		return nil, errors.Wrapf(err, "failed to connect to the container runtime at %s", endpoint)
	}
	return criRuntime{conn}, nil
}

type criRuntime struct {
	*grpc.ClientConn
}

func (r criRuntime) Image(ctx context.Context, name string) (*Image, error) {
	ctx, cancel := context.WithTimeout(ctx, criQueryTimeout)
	defer cancel()
	response, err := cri.NewImageServiceClient(r).ImageStatus(ctx, &cri.ImageStatusRequest{Image: &cri.ImageSpec{Image: name}})
	if err != nil {
		return nil, errors.Errorf("the container runtime failed to look up %s: %s", name, status.Convert(err).Message())
	}
	if response.GetImage() == nil {
		return nil, nil
	}
	return &Image{ID: response.GetImage().GetId(), Names: response.GetImage().GetRepoTags()}, nil
}

func (r criRuntime) Pull(ctx context.Context, name string) error {
	if _, err := cri.NewImageServiceClient(r).PullImage(ctx, &cri.PullImageRequest{Image: &cri.ImageSpec{Image: name}}); err != nil {
		return errors.Errorf("the container runtime failed to pull %s: %s", name, status.Convert(err).Message())
	}
	return nil
}

func (r criRuntime) ImagesDir(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, criQueryTimeout)
	defer cancel()
	response, err := cri.NewImageServiceClient(r).ImageFsInfo(ctx, &cri.ImageFsInfoRequest{})
	if err != nil || len(response.GetImageFilesystems()) == 0 {
		return "", errors.Errorf("the container runtime failed to say where its images are: %s", status.Convert(err).Message())
	}
	return response.GetImageFilesystems()[0].GetFsId().GetMountpoint(), nil
}

func (r criRuntime) Containers(ctx context.Context) ([]Container, error) {
	ctx, cancel := context.WithTimeout(ctx, criQueryTimeout)
	defer cancel()
	running := &cri.ContainerFilter{State: &cri.ContainerStateValue{State: cri.ContainerState_CONTAINER_RUNNING}}
	response, err := cri.NewRuntimeServiceClient(r).ListContainers(ctx, &cri.ListContainersRequest{Filter: running})
	if err != nil {
		return nil, errors.Errorf("the container runtime failed to list containers: %s", status.Convert(err).Message())
	}

	containers := make([]Container, 0, len(response.GetContainers()))
	for _, c := range response.GetContainers() {
		containers = append(containers, Container{
			ID:           c.GetId(),
			Name:         c.GetMetadata().GetName(),
			Image:        c.GetImageRef(),
			PodNamespace: c.GetLabels()[podNamespaceLabel],
			PodName:      c.GetLabels()[podNameLabel],
			PodUID:       c.GetLabels()["io.kubernetes.pod.uid"],
		})
	}
	return containers, nil
}

func (r criRuntime) Stop(ctx context.Context, id string, grace time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, grace+criQueryTimeout)
	defer cancel()
	_, err := cri.NewRuntimeServiceClient(r).StopContainer(ctx, &cri.StopContainerRequest{ContainerId: id, Timeout: int64(grace.Seconds())})
	if err != nil && status.Code(err) != codes.NotFound {
		return errors.Errorf("the container runtime failed to stop container %s: %s", id, status.Convert(err).Message())
	}
	return nil
}

func (r criRuntime) LastRun(ctx context.Context, podNamespace, podName, container string) (*Run, error) {
	ctx, cancel := context.WithTimeout(ctx, criQueryTimeout)
	defer cancel()
	service := cri.NewRuntimeServiceClient(r)
	list, err := service.ListContainers(ctx, &cri.ListContainersRequest{Filter: &cri.ContainerFilter{LabelSelector: map[string]string{
		podNamespaceLabel: podNamespace, podNameLabel: podName, "io.kubernetes.container.name": container,
	}}})
	if err != nil {
		return nil, errors.Errorf("the container runtime failed to list containers: %s", status.Convert(err).Message())
	}
	if len(list.GetContainers()) == 0 {
		return nil, nil
	}
	containers := slices.SortedFunc(slices.Values(list.GetContainers()), func(a, b *cri.Container) int { return cmp.Compare(b.GetCreatedAt(), a.GetCreatedAt()) })
	newest := containers[0]
	details, err := service.ContainerStatus(ctx, &cri.ContainerStatusRequest{ContainerId: newest.GetId()})
	if err != nil {
		return nil, errors.Errorf("the container runtime failed to describe %s: %s", container, status.Convert(err).Message())
	}
	run := &Run{
		Restarts: int(newest.GetMetadata().GetAttempt()),
		LogFiles: []string{details.GetStatus().GetLogPath()},
		Message:  details.GetStatus().GetMessage(),
	}
	// A restart is counted when its container is created, and so is seen before that has said anything. The one
	// before it has the reason, and the kubelet removes it only once the newest has ended too.
	if len(containers) > 1 && run.Restarts > 0 && isStarting(details.GetStatus()) {
		if before, err := service.ContainerStatus(ctx, &cri.ContainerStatusRequest{ContainerId: containers[1].GetId()}); err == nil {
			run.LogFiles = slices.Insert(run.LogFiles, 0, before.GetStatus().GetLogPath())
		}
	}
	return run, nil
}

func isStarting(container *cri.ContainerStatus) bool {
	return container.GetState() == cri.ContainerState_CONTAINER_CREATED ||
		(container.GetState() == cri.ContainerState_CONTAINER_RUNNING && time.Since(time.Unix(0, container.GetStartedAt())) < startingTime)
}
