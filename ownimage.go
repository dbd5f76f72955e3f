package main

import (
	"context"
	"os"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/build"
)

// The manager's own Pod, for its image.
// +kubebuilder:rbac:groups="",namespace=capi-inplace-system,resources=pods,verbs=get

// managerContainer is the name that clusterctl's contract gives a provider's container.
const managerContainer = "manager"

// ownImage returns the image that the manager runs from, which also holds its agent. Outside a pod it is the
// release's, if there is one.
//
// It asks the Pod, because clusterctl's image overrides and kustomize rewrite a container's image but not its
// arguments, and the downward API does not offer the image.
func ownImage(ctx context.Context, c client.Reader) (string, error) {
	key := client.ObjectKey{Namespace: os.Getenv("POD_NAMESPACE"), Name: os.Getenv("POD_NAME")}
	if key.Namespace == "" || key.Name == "" {
		return build.Image(), nil
	}
	pod := &corev1.Pod{}
	if err := c.Get(ctx, key, pod); err != nil {
		return "", errors.Wrapf(err, "reading the agent's image from Pod %s, since --agent-image is not set", key)
	}
	for _, container := range pod.Spec.Containers {
		if container.Name == managerContainer {
			return container.Image, nil
		}
	}
	return "", errors.Errorf("Pod %s has no container %q to take the agent's image from; set --agent-image", key, managerContainer)
}
