package lab

import (
	"context"
	stderrors "errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	runtimev1 "sigs.k8s.io/cluster-api/api/runtime/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

const extensionAddress = "127.0.0.1:9743"

// WithHooks returns the options with Cluster API's in-place hooks enabled, and the manager serving them.
// Cluster API calls them after RegisterExtension.
func (o Options) WithHooks() Options {
	o.FeatureGates = slices.Concat(o.FeatureGates, []string{"RuntimeSDK", "InPlaceUpdates"})
	o.ManagerFlags = func(dir Dir) []string {
		return []string{"--extension-addr=" + extensionAddress, "--extension-cert-dir=" + dir.state()}
	}
	return o
}

// RegisterExtension creates the shipped ExtensionConfig, with a URL in its Service's place, and returns once
// Cluster API has discovered the hooks.
func (l *Lab) RegisterExtension(ctx context.Context) error {
	text, err := os.ReadFile(filepath.Join(l.inventory.ProjectSource, "config/extension/extensionconfig.yaml"))
	if err != nil {
		return errors.WithStack(err)
	}
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(text, object); err != nil {
		return errors.WithStack(err)
	}
	if err := unstructured.SetNestedStringMap(object.Object, map[string]string{"url": "https://" + extensionAddress}, "spec", "clientConfig"); err != nil {
		return errors.WithStack(err)
	}
	namespace, name, _ := strings.Cut(object.GetAnnotations()[runtimev1.InjectCAFromSecretAnnotation], "/")
	issued := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Data: map[string][]byte{"ca.crt": l.management.certPEM}}
	if err := l.create(ctx, issued, object); err != nil {
		return err
	}
	return l.Eventually(ctx, func(ctx context.Context) error {
		config := &runtimev1.ExtensionConfig{}
		if err := l.Client.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
			return errors.WithStack(err)
		}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, config); err != nil {
			return Final(err)
		}
		if !conditions.IsTrue(config, runtimev1.ExtensionConfigDiscoveredCondition) {
			return errors.Errorf("%s is not discovered: %v", describe(object), config.Status.Conditions)
		}
		return nil
	})
}

// WithoutSurge is an edit that lets Cluster API update every Machine in place. KCP allows it from three Machines on.
func WithoutSurge(o *Objects) {
	none, one := intstr.FromInt32(0), intstr.FromInt32(1)
	if *o.ControlPlane.Spec.Replicas >= 3 {
		o.ControlPlane.Spec.Rollout.Strategy = controlplanev1.KubeadmControlPlaneRolloutStrategy{
			Type:          controlplanev1.RollingUpdateStrategyType,
			RollingUpdate: controlplanev1.KubeadmControlPlaneRolloutStrategyRollingUpdate{MaxSurge: &none},
		}
	}
	o.MachineDeployment.Spec.Rollout.Strategy = clusterv1.MachineDeploymentRolloutStrategy{
		Type:          clusterv1.RollingUpdateMachineDeploymentStrategyType,
		RollingUpdate: clusterv1.MachineDeploymentRolloutStrategyRollingUpdate{MaxSurge: &none, MaxUnavailable: &one},
	}
}

// EditControlPlaneVersion edits KCP's version, as a user would.
func (c *Cluster) EditControlPlaneVersion(ctx context.Context, version string) error {
	return c.editVersion(ctx, c.Created.ControlPlane.DeepCopy(), `{"spec": {"version": %q}}`, version)
}

// EditWorkerVersion edits the MachineDeployment's version, as a user would.
func (c *Cluster) EditWorkerVersion(ctx context.Context, version string) error {
	return c.editVersion(ctx, c.Created.MachineDeployment.DeepCopy(), `{"spec": {"template": {"spec": {"version": %q}}}}`, version)
}

func (c *Cluster) editVersion(ctx context.Context, pool client.Object, patch, version string) error {
	err := c.lab.Client.Patch(ctx, pool, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, patch, version)))
	return errors.Wrapf(err, "editing the version of %s", describe(pool))
}

// CheckSameMachines is CheckNothingReplaced for a rollout of Cluster API's own, which makes a new MachineSet even in place.
func (c *Cluster) CheckSameMachines(ctx context.Context, before Snapshot) error {
	after, err := c.Snapshot(ctx)
	if err != nil {
		return err
	}
	for _, kind := range []string{"Machine", "Node"} {
		if err := before.OfKind(kind).CheckSame(after.OfKind(kind)); err != nil {
			return Final(err)
		}
	}
	return nil
}

// WaitForHooks waits until the cluster has settled at version with no mark left, and fails at once if a Machine of
// before is replaced. It reports what Cluster API says of each update through logf.
func (c *Cluster) WaitForHooks(ctx context.Context, before Snapshot, version string, logf func(format string, args ...any)) error {
	last := map[string]string{}
	return c.lab.Eventually(ctx, func(ctx context.Context) error {
		s, err := c.readState(ctx)
		if err != nil {
			return err
		}
		for _, machine := range s.machines.Items {
			node, message := machine.Status.NodeRef.Name, conditions.GetMessage(&machine, clusterv1.MachineUpdatingCondition)
			if message != last[node] && message != "" {
				logf("%-4s %s", node, message)
			}
			last[node] = message
		}
		if err := c.CheckSameMachines(ctx, before); err != nil {
			return err
		}
		return stderrors.Join(c.CheckVersion(ctx, version), s.checkSettled(), c.CheckNoMarks(ctx))
	})
}
