//go:build e2e && e2efull

package move

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/savedstatus"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	labv1 "github.com/cluster-api-inplace/cluster-api-inplace/test/lab/infra/v1alpha1"
)

func TestAClusterMovesBeforeAndAfterAnUpgradeWithAllThatBelongsToIt(t *testing.T) {
	t.Parallel()
	const namespace = "before-and-after"
	var (
		token   = offeredSecret(namespace, "mirror-token")
		unnamed = offeredSecret(namespace, "named-by-no-policy")
		catalog = &inplacev1.ReleaseCatalog{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "approved"},
			Spec:       inplacev1.ReleaseCatalogSpec{Releases: []inplacev1.Release{{Version: lab.NewVersion}}},
		}
	)
	c := newCluster(t, namespace, 1, func(o *lab.Objects) {
		// No Cluster follows this policy yet, and its Secret comes late.
		spare := &inplacev1.UpgradePolicy{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "spare"}}
		spare.Spec.ClusterSelector.MatchLabels = map[string]string{"site": "elsewhere"}
		spare.Spec.Source = inplacev1.Source{URL: "https://mirror.example/release", SecretName: "mirror-token"}
		o.Others = []client.Object{spare, catalog, unnamed}
	})
	c.must(first.Client.Create(c.ctx, token))
	c.until("the late Secret is labelled", func() bool { return c.goesAlong(token) })
	expectBelongings := func() {
		t.Helper()
		c.Expect(read(c, c.Created.Policy).Spec).To(Equal(c.Created.Policy.Spec))
		c.Expect(read(c, catalog).Spec).To(Equal(catalog.Spec))
		c.Expect(read(c, c.Created.Secret).Data).To(Equal(c.Created.Secret.Data))
		c.Expect(read(c, token).Data).To(Equal(token.Data))
	}

	c.move()
	expectBelongings()
	c.Expect(second.Client.Get(c.ctx, client.ObjectKeyFromObject(unnamed), &corev1.Secret{})).To(MatchError(apierrors.IsNotFound, "IsNotFound"))

	// An applied annotation outlives its upgrade, and so is there to be misread during the next move.
	request := &unstructured.Unstructured{}
	request.SetGroupVersionKind(labv1.GroupVersion.WithKind("LabCluster"))
	request.SetNamespace(namespace)
	request.SetName(c.Name)
	request.SetAnnotations(map[string]string{inplacev1.VersionAnnotation: lab.NewVersion})
	c.must(c.WaitSettled(c.ctx))
	c.must(c.home.Client.Apply(c.ctx, client.ApplyConfigurationFromUnstructured(request), client.FieldOwner("kustomize-controller")))
	upgrade := c.expectUpgraded()
	keys, worker, commands := c.hostKeys(), c.machineUpgrade("w1"), len(c.Host("w1").Commands())
	c.Expect(keys).To(HaveEach(HavePrefix("ssh-")))

	// Records with nothing but a status gain their copy when the manager starts.
	for _, record := range []client.Object{upgrade, worker} {
		c.patch(record, fmt.Sprintf(`{"metadata": {"annotations": {%q: null}}}`, inplacev1.SavedStatusAnnotation))
	}
	c.home.KillManager()
	c.until("both are saved", func() bool { return savedstatus.On(read(c, upgrade)) && savedstatus.On(read(c, worker)) })

	c.move()
	expectBelongings()
	c.Expect(c.hostKeys()).To(Equal(keys))
	c.Expect(read(c, c.Created.LabCluster).Annotations).To(HaveKey(inplacev1.VersionAnnotation))
	c.Expect(c.expectUpgraded().Status).To(Equal(upgrade.Status))
	c.Expect(c.machineUpgrade("w1").Status).To(And(
		HaveField("Phase", inplacev1.MachineUpgradeSucceeded), HaveField("PhaseSince", worker.Status.PhaseSince),
		HaveField("NodeChanged", true), HaveField("Timings", Not(BeEmpty())),
	))
	c.Expect(c.Host("w1").Commands()).To(HaveLen(commands), "the node was contacted again")
	c.expectUpgradedOnce("cp1", "w1")
}

func offeredSecret(namespace, name string) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{inplacev1.CredentialsLabel: "true"}},
		Data:       map[string][]byte{"token": []byte("sesame")},
	}
}
