package host

import (
	"cmp"
	"context"

	"github.com/pkg/errors"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

const (
	trialName  = "inplace-agent-trial"
	trialLabel = "inplace.cluster.x-k8s.io/trial"
)

// Sandbox says how a runtime wants a pod's sandbox.
type Sandbox struct {
	// SystemdCgroup is true if its cgroup has to be in a slice.
	SystemdCgroup bool
}

func (r criRuntime) Version(ctx context.Context) (name, version string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, criQueryTimeout)
	defer cancel()
	response, err := cri.NewRuntimeServiceClient(r).Version(ctx, &cri.VersionRequest{})
	if err != nil {
		return "", "", errors.Errorf("the container runtime does not answer: %s", status.Convert(err).Message())
	}
	return response.GetRuntimeName(), response.GetRuntimeVersion(), nil
}

// TrySandbox uses the host's network, since a network provider may refuse a pod that the cluster does not know.
func (r criRuntime) TrySandbox(ctx context.Context, sandbox Sandbox) error {
	if err := r.removeTrials(ctx); err != nil {
		return err
	}
	config := &cri.PodSandboxConfig{
		Metadata: &cri.PodSandboxMetadata{Name: trialName, Namespace: "kube-system", Uid: trialName},
		Labels:   map[string]string{trialLabel: "true"},
		Linux: &cri.LinuxPodSandboxConfig{
			SecurityContext: &cri.LinuxSandboxSecurityContext{NamespaceOptions: &cri.NamespaceOption{Network: cri.NamespaceMode_NODE}},
		},
	}
	if sandbox.SystemdCgroup {
		config.Linux.CgroupParent = "/system.slice"
	}
	limited, cancel := context.WithTimeout(ctx, criQueryTimeout)
	defer cancel()
	_, err := cri.NewRuntimeServiceClient(r).RunPodSandbox(limited, &cri.RunPodSandboxRequest{Config: config})
	if err != nil {
		err = errors.Errorf("the container runtime failed to start a container: %s", status.Convert(err).Message())
	}
	return cmp.Or(err, r.removeTrials(ctx))
}

// removeTrials also removes what an agent has left that died.
func (r criRuntime) removeTrials(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, criQueryTimeout)
	defer cancel()
	service := cri.NewRuntimeServiceClient(r)
	list, err := service.ListPodSandbox(ctx, &cri.ListPodSandboxRequest{Filter: &cri.PodSandboxFilter{LabelSelector: map[string]string{trialLabel: "true"}}})
	for _, trial := range list.GetItems() {
		_, stopping := service.StopPodSandbox(ctx, &cri.StopPodSandboxRequest{PodSandboxId: trial.GetId()})
		_, removing := service.RemovePodSandbox(ctx, &cri.RemovePodSandboxRequest{PodSandboxId: trial.GetId()})
		// The kubelet may have been faster, as it ends every pod that it does not know.
		if removing != nil {
			err = cmp.Or(stopping, removing)
		}
	}
	if err != nil {
		return errors.Errorf("the container runtime failed to remove the pod %s: %s", trialName, status.Convert(err).Message())
	}
	return nil
}
