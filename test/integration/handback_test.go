package integration

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

const (
	versionPatch         = `{"spec": {"version": %q}}`
	templateVersionPatch = `{"spec": {"template": {"spec": {"version": %q}}}}`
)

// The control for every test that finds nothing replaced.
func TestClusterAPIAloneReplacesEveryMachine(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, 3)
	c.patch(c.Created.ControlPlane, versionPatch, nextMinor)
	c.patch(c.Created.MachineDeployment, templateVersionPatch, nextMinor)
	c.expectReplaced(6)
	if c.nothingReplaced() == nil {
		t.Error("the check that the other tests rely on sees no replacement")
	}
}

func TestNoMachineIsReplaced(t *testing.T) {
	t.Parallel()
	for _, hop := range []struct {
		name, from, to string
		localMode      bool
		method         inplacev1.Method
	}{
		{"a patch", oldVersion, nextPatch, true, ""},
		{"a minor", oldVersion, nextMinor, true, ""},
		{"the minor at which KCP adds a feature gate", "v1.30.3", "v1.31.4", true, inplacev1.MethodStock},
		{"the minor at which KCP drops it", "v1.35.0", "v1.36.0", false, inplacev1.MethodOneRestart},
	} {
		t.Run(hop.name, func(t *testing.T) {
			t.Parallel()
			c := newClusterAt(t, hop.from, 3, 3, func(o *lab.Objects) { o.Policy.Spec.ControlPlane.Method = hop.method })
			c.request(hop.to)
			if upgrade := c.expectUpgraded(hop.to); upgrade.Status.Progress != "6/6" {
				t.Errorf("progress is %q", upgrade.Status.Progress)
			}

			c.expectMethod(cmp.Or(hop.method, inplacev1.MethodOneRestart), c.nodes("cp")...)
			c.expectMethod("", c.nodes("w")...)
			order := c.expectTurns()
			if want := append(c.nodes("cp"), c.nodes("w")...); !slices.Equal(order, want) {
				t.Errorf("the order was %q, want %q", order, want)
			}
			for i, node := range order {
				calls := c.Host(node).KubeadmUpgrades()
				if len(calls) != 1 || strings.HasPrefix(calls[0], "upgrade apply") != (i == 0) {
					t.Errorf("node number %d ran kubeadm %q", i+1, calls)
				}
			}

			var (
				config    corev1.ConfigMap
				kubeProxy appsv1.DaemonSet
			)
			c.must(c.Workload.Get(c.ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "kubeadm-config"}, &config))
			c.must(c.Workload.Get(c.ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "kube-proxy"}, &kubeProxy))
			c.must(c.Workload.Get(c.ctx, client.ObjectKey{Name: "kubeadm:cluster-admins"}, &rbacv1.ClusterRoleBinding{}))
			text := config.Data["ClusterConfiguration"]
			if !strings.Contains(text, "kubernetesVersion: "+hop.to) || strings.Contains(text, "ControlPlaneKubeletLocalMode") != hop.localMode {
				t.Errorf("kubeadm-config is\n%s", text)
			}
			if image := kubeProxy.Spec.Template.Spec.Containers[0].Image; !strings.HasSuffix(image, ":"+hop.to) {
				t.Errorf("kube-proxy is at %s", image)
			}
		})
	}
}

func TestEveryKindOfPoolIsHandedBackAndScalesAfterwards(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 1, func(o *lab.Objects) {
		empty := o.MachineDeployment.DeepCopy()
		empty.Name, empty.Spec.Replicas = "demo-empty", ptr.To[int32](0)
		empty.Spec.Selector.MatchLabels[clusterv1.MachineDeploymentNameLabel] = empty.Name
		empty.Spec.Template.Labels[clusterv1.MachineDeploymentNameLabel] = empty.Name
		o.Others = append(o.Others, empty)
	})
	_, err := c.AddMachineSet(c.ctx, "demo-set", oldVersion, 1)
	c.must(err)
	_, err = c.AddMachine(c.ctx, "demo-lone", oldVersion)
	c.must(err)
	c.remember()

	c.request(nextMinor)
	var handedBack []string
	for _, hop := range c.expectUpgraded(nextMinor).Status.Hops {
		if hop.HandedBack && hop.From == oldVersion && hop.To == nextMinor {
			handedBack = append(handedBack, hop.Pool)
		}
	}
	want := "KubeadmControlPlane/demo-cp MachineDeployment/demo-empty MachineDeployment/demo-md-0 MachineSet/demo-set Machines/unowned"
	if got := strings.Join(handedBack, " "); got != want {
		t.Errorf("handed back %s, want %s", got, want)
	}

	c.patch(c.Created.MachineDeployment, `{"spec": {"replicas": 2}}`)
	c.must(c.WaitSettled(c.ctx))
	c.must(c.CheckVersion(c.ctx, nextMinor))
}

func TestAChangeOfKCPInMidHopIsNotHandedBackIntoARollout(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 0)
	reached, release := c.gate("cp1")
	c.request(nextMinor)
	reached()

	c.patch(c.Created.ControlPlane, `{"spec": {"kubeadmConfigSpec": {"preKubeadmCommands": ["true"]}}}`)
	release()
	c.expectStalled("RolloutInProgress", "KubeadmControlPlane/demo-cp", "KubeadmConfig is not up-to-date", "revert")
	if !c.paused() {
		t.Fatal("the Cluster was released")
	}

	c.patch(c.Created.ControlPlane, `{"spec": {"kubeadmConfigSpec": {"preKubeadmCommands": null}}}`)
	c.expectUpgraded(nextMinor)
}
