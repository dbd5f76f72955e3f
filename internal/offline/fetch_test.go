package offline

import (
	"context"
	"slices"
	"strconv"
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// server lists objects two at a time, serves only the versions that it has objects of, and can do nothing else.
type server struct {
	client.Client
	objects   sample
	forbidden string
	// machines is how many it claims to have when they are counted.
	machines int64
}

func (s server) List(_ context.Context, into client.ObjectList, options ...client.ListOption) error {
	asked := (&client.ListOptions{}).ApplyOptions(options)
	if counted, onlyMetadata := into.(*metav1.PartialObjectMetadataList); onlyMetadata {
		counted.Items = make([]metav1.PartialObjectMetadata, min(s.machines, asked.Limit))
		return nil
	}
	list := into.(*unstructured.UnstructuredList)
	matches := slices.DeleteFunc(slices.Clone(s.objects), func(o unstructured.Unstructured) bool { return o.GetAPIVersion() != list.GetAPIVersion() })
	switch {
	case len(matches) == 0:
		return &meta.NoKindMatchError{}
	case s.forbidden != "" && asked.Namespace == s.forbidden:
		return apierrors.NewForbidden(schema.GroupResource{}, "", nil)
	}
	matches = slices.DeleteFunc(matches, func(o unstructured.Unstructured) bool {
		return o.GetKind()+"List" != list.GetKind() || (asked.Namespace != "" && o.GetNamespace() != asked.Namespace) ||
			(asked.LabelSelector != nil && !asked.LabelSelector.Matches(labels.Set(o.GetLabels())))
	})
	first, _ := strconv.Atoi(asked.Continue)
	if list.Items = matches[first:]; len(list.Items) > 2 {
		list.Items = list.Items[:2]
		list.SetContinue(strconv.Itoa(first + 2))
	}
	return nil
}

func TestFetchedObjectsGiveThePlanOfSavedOnes(t *testing.T) {
	withPolicy := edge().with(ours, "UpgradePolicy", "p", "{workers: {hops: EveryMinor}}").set("UpgradePolicy", "metadata.namespace", managerNamespace)
	for name, objects := range map[string]sample{"v1beta2": edge(), "v1beta1": older(), "a class": withTopology(edge()), "the manager's policy": withPolicy} {
		t.Run(name, func(t *testing.T) {
			fetched, request := must(Fetch(t.Context(), server{objects: objects}, "edge-sites", "edge")), spec{Version: "1.32"}
			NewWithT(t).Expect(fetched.Plan("", request, now)).To(And(Equal(mustPlan(t, objects.json(), request)), HaveField("Status.Hops", Not(BeEmpty()))))
		})
	}
}

func TestWhatAManagementClusterLacksIsAFinding(t *testing.T) {
	fetched := must(Fetch(t.Context(), server{objects: edge().without("KubeadmControlPlane")}, "", ""))
	NewWithT(t).Expect(unusual(must(fetched.Plan("", to34, now)))).To(Equal([]string{"Wait ControlPlaneNotFound KubeadmControlPlane/edge-cp"}))
}

func TestFetchSaysWhatItCouldNotRead(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Fetch(t.Context(), server{}, "", "")).Error().To(MatchError(ContainSubstring("Choose the management cluster")))
	g.Expect(Fetch(t.Context(), server{objects: edge()}, "default", "edge")).Error().To(MatchError(ContainSubstring("no Cluster/edge in namespace default")))
	g.Expect(Fetch(t.Context(), server{objects: edge(), forbidden: "edge-sites"}, "edge-sites", "")).Error().To(MatchError(apierrors.IsForbidden, "IsForbidden"))

	result := must(must(Fetch(t.Context(), server{objects: edge(), forbidden: managerNamespace}, "edge-sites", "")).Plan("", to34, now))
	g.Expect(hops(result)).To(Equal(edgeHops))
	g.Expect(result.Status.Findings).To(ContainElement(HaveField("Message", ContainSubstring("any UpgradePolicy in namespace "+managerNamespace))))
}

func TestTooManyMachinesAreRefusedBeforeAnyIsRead(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Fetch(t.Context(), server{objects: edge(), machines: 5000}, "", "")).Error().NotTo(HaveOccurred())
	g.Expect(Fetch(t.Context(), server{objects: edge(), machines: 90_000}, "", "")).Error().To(MatchError(ContainSubstring("Cluster/edge has more than 5000 Machines")))
}
