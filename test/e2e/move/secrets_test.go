//go:build e2e && e2efull

package move

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

func TestTheManagerMayOnlyAddTheMoveLabelToAnOfferedSecret(t *testing.T) {
	t.Parallel()
	g, ctx := NewWithT(t), t.Context()
	offered := offeredSecret(metav1.NamespaceDefault, "offered")
	other := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "other"}}
	g.Expect(first.Client.Create(ctx, offered)).To(Succeed())
	g.Expect(first.Client.Create(ctx, other)).To(Succeed())

	config := rest.CopyConfig(first.Config)
	config.Impersonate.UserName = "system:serviceaccount:" + lab.ManagerNamespace + ":" + lab.ManagerServiceAccount
	manager, err := client.New(config, client.Options{Scheme: lab.Scheme})
	g.Expect(err).NotTo(HaveOccurred())
	try := func(as client.Client, secret *corev1.Secret, patch string) error {
		return as.Patch(ctx, secret.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(patch)), client.DryRunAll)
	}

	const label = `{"metadata": {"labels": {"clusterctl.cluster.x-k8s.io/move": ""}}}`
	g.Expect(try(manager, offered, label)).To(Succeed())
	for _, patch := range []string{label, `{"metadata": {"labels": {"inplace.cluster.x-k8s.io/credentials": "true"}}}`} {
		g.Expect(try(manager, other, patch)).To(MatchError(ContainSubstring("may change only Secrets with the label")), patch)
	}
	for _, patch := range []string{
		`{"stringData": {"token": "other"}}`,
		`{"data": null}`,
		`{"immutable": true}`,
		`{"metadata": {"labels": {"a": "b"}}}`,
		`{"metadata": {"labels": null}}`,
		`{"metadata": {"labels": {"inplace.cluster.x-k8s.io/credentials": "false"}}}`,
		`{"metadata": {"annotations": {"a": "b"}}}`,
		`{"metadata": {"finalizers": ["example.com/a"]}}`,
		`{"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "a", "uid": "a"}]}}`,
	} {
		g.Expect(try(manager, offered, patch)).To(MatchError(Or(ContainSubstring("may only add the label"), ContainSubstring("cannot set an ownerRef"))), patch)
		g.Expect(try(first.Client, offered, patch)).To(Succeed(), "others are not confined: %s", patch)
	}
}
