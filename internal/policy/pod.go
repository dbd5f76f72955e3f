package policy

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport/pod"
)

type podAccess struct {
	policy *Policy

	// config lacks the cluster and the node.
	config pod.Config
}

func (p *Policy) podAccess(ctx context.Context, keys *keyring) (*podAccess, error) {
	spec := ptr.Deref(p.object.Spec.Access.Pod, inplacev1.PodAccess{})
	a := &podAccess{policy: p, config: pod.Config{Image: cmp.Or(spec.Image, p.resolver.AgentImage)}}
	if a.config.Image == "" {
		return nil, problem("NoAgentImage", p.subject(), fmt.Sprintf(
			"needs a pod on each node, and the manager knows no image for it. Start the manager with --agent-image, or set spec.access.pod.image or spec.access.ssh in %s.", p.id()))
	}
	for i, name := range spec.ImagePullSecrets {
		secret, err := keys.read(ctx, name, fmt.Sprintf("spec.access.pod.imagePullSecrets[%d]", i))
		if err != nil {
			return nil, err
		}
		var config struct{ Auths map[string]json.RawMessage }
		if json.Unmarshal(secret.data[corev1.DockerConfigJsonKey], &config) != nil || len(config.Auths) == 0 {
			return nil, secret.invalid("has no registry login as %s. Make it with \"kubectl create secret docker-registry\".", corev1.DockerConfigJsonKey)
		}
		a.config.PullSecrets = append(a.config.PullSecrets, secret.data[corev1.DockerConfigJsonKey])
	}
	return a, nil
}

func (a *podAccess) Transport(ctx context.Context, _ *clusterv1.Machine, nodeName string, _ bool) (transport.Transport, error) {
	cluster, err := a.policy.resolver.Workloads.Connect(ctx, a.policy.cluster)
	if err != nil {
		return nil, err
	}
	config := a.config
	config.Cluster, config.NodeName = cluster.Config(), nodeName
	return pod.New(config), nil
}

func (a *podAccess) Remedy(reason transport.Reason) string {
	switch reason {
	case transport.ImageUnavailable:
		return fmt.Sprintf("Make that image available to the node, or set spec.access.pod.image or imagePullSecrets in %s.", a.policy.id())
	case transport.PodRefused:
		return fmt.Sprintf("Let the workload cluster run that privileged pod, or set spec.access.ssh in %s.", a.policy.id())
	case transport.Unreachable:
		return "Check the node's kubelet, and that the API server can reach it."
	default:
		return "Check that the image is this project's, and that the host runs systemd and has free space in /var/lib."
	}
}
