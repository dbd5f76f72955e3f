package integration

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/mirror"
)

func TestABadVersionStallsUntilItIsCorrected(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 1)
	for _, bad := range []struct {
		version, reason string
		texts           []string
	}{
		{"banana", "InvalidVersion", []string{"LabCluster/demo", `"banana"`, "such as v1.34.3", "Correct the annotation"}},
		{"", "InvalidVersion", []string{"LabCluster/demo", `""`}},
		{"v1.34.3; reboot\n" + strings.Repeat("é", 5000), "InvalidVersion", []string{"reboot", "such as v1.34.3"}},
		{"v1.33.2", "Downgrade", []string{"KubeadmControlPlane/demo-cp", "v1.33.2 would be a downgrade", "Request v1.33.4 or later"}},
		{"v1.32.3", "Downgrade", []string{"KubeadmControlPlane/demo-cp", "v1.32.3 would be a downgrade"}},
		{"v1.39.0", "NoVersionList", []string{"UpgradePolicy/demo", "stable-1.38.txt", "ReleaseCatalog", "spec.via"}},
		{"v1.44.0", "TooManyMinors", []string{"KubeadmControlPlane/demo-cp", "Request a v1.43 release first"}},
	} {
		c.request(bad.version)
		c.expectStalled(bad.reason, bad.texts...)
		c.expectUntouched()
	}

	c.request("  1.34.3 ")
	if upgrade := c.expectUpgraded(nextMinor); upgrade.Name != "demo-v1.34.3" {
		t.Errorf("the ClusterUpgrade is named %s", upgrade.Name)
	}
}

func (c *cluster) ownMirror() *mirror.Mirror {
	m, err := rig.NewMirror()
	c.must(err)
	const sourcePatch = `{"spec": {"source": {"url": %q}}}`
	c.patch(c.Created.Policy, sourcePatch, m.URL)
	c.t.Cleanup(func() {
		c.patch(c.Created.Policy, sourcePatch, rig.Mirror.URL)
		c.must(m.Close())
	})
	return m
}

func TestABadPolicyStallsUntilItIsCorrected(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 0)
	policy, secret := c.Created.Policy, c.Created.Secret
	twin := &inplacev1.UpgradePolicy{ObjectMeta: c.meta("twin")}
	c.must(rig.Client.Create(c.ctx, twin))
	c.request(nextPatch)
	c.expectStalled("AmbiguousPolicy", "UpgradePolicy/demo", "UpgradePolicy/twin")

	c.patch(secret, `{"metadata": {"labels": null}, "stringData": {"ssh-privatekey": "-----BEGIN hunter2-----\n-----END hunter2-----\n"}}`)
	c.must(rig.Client.Delete(c.ctx, twin))
	c.expectStalled("SecretNotAllowed", "Secret/demo-ssh", inplacev1.CredentialsLabel)

	c.patch(secret, `{"metadata": {"labels": {%q: "true"}}}`, inplacev1.CredentialsLabel)
	if status := c.expect(inplacev1.ClusterUpgradeStalled, "InvalidSecret", "Secret/demo-ssh", "ssh-privatekey").Status; strings.Contains(fmt.Sprint(status), "hunter2") {
		t.Errorf("the status quotes the Secret: %v", status)
	}
	c.expectUntouched()

	for _, url := range []string{"ftp://mirror.example", "mirror.example", "https://user:secret@mirror.example", "https://mirror.example/a b"} {
		if err := rig.Client.Patch(c.ctx, policy.DeepCopy(), mergePatch(`{"spec": {"source": {"url": %q}}}`, url)); !apierrors.IsInvalid(err) {
			t.Errorf("the source %q was not refused: %v", url, err)
		}
	}

	c.patch(secret, `{"stringData": {"ssh-privatekey": %q}}`, secret.Data[corev1.SSHAuthPrivateKey])
	c.expectUpgraded(nextPatch)
}

func TestAnUnsupportedClusterIsRefusedByName(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name, reason string
		texts        []string
		spec         clusterv1.ClusterSpec
	}{
		{
			"a control plane that is not KCP", "UnsupportedControlPlane", []string{"Cluster/demo", "TalosControlPlane/talos", "its own provider"},
			clusterv1.ClusterSpec{ControlPlaneRef: clusterv1.ContractVersionedObjectReference{
				APIGroup: "controlplane.cluster.x-k8s.io", Kind: "TalosControlPlane", Name: "talos",
			}},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			c := withoutNodes(t)
			object := &clusterv1.Cluster{ObjectMeta: c.meta(c.Name), Spec: test.spec}
			object.Annotations = map[string]string{inplacev1.VersionAnnotation: nextMinor}
			c.must(rig.Client.Create(c.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: c.Namespace}}))
			c.must(rig.Client.Create(c.ctx, object))

			c.expectStalled(test.reason, test.texts...)
			if now := read(c, object); now.Generation != object.Generation || !maps.Equal(now.Annotations, object.Annotations) || now.Labels[inplacev1.GuardLabel] != "" {
				t.Errorf("the Cluster was changed: %+v", now)
			}

			c.patch(object, `{"metadata": {"annotations": null}}`)
			c.expect(inplacev1.ClusterUpgradeCancelled, "Cancelled")
		})
	}
}
