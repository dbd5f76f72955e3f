package integration

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

// The field managers of Flux and of Argo CD.
const flux, argoCD = "kustomize-controller", "argocd-controller"

// repository is a cluster's manifests as they would be in Git.
type repository struct {
	*cluster
	tool    string
	objects []client.Object
}

// inGit copies the objects before the API server has seen them.
func (r *repository) inGit(o *lab.Objects) {
	r.objects = []client.Object{o.Cluster.DeepCopy()}
	if o.Class == nil {
		r.objects = append(r.objects, o.ControlPlane.DeepCopy(), o.MachineDeployment.DeepCopy())
	}
}

// sync applies the manifests at a version as the tool does, and returns what was refused.
func (r *repository) sync(version string) (refusals []error) {
	r.t.Helper()
	for _, object := range r.objects {
		object = object.DeepCopyObject().(client.Object)
		switch object := object.(type) {
		case *clusterv1.Cluster:
			if object.Spec.Topology.IsDefined() {
				object.Spec.Topology.Version = version
			}
		case *controlplanev1.KubeadmControlPlane:
			object.Spec.Version = version
		case *clusterv1.MachineDeployment:
			object.Spec.Template.Spec.Version = version
		}
		kind, err := apiutil.GVKForObject(object, lab.Scheme)
		r.must(err)
		object.GetObjectKind().SetGroupVersionKind(kind)
		manifest, err := json.Marshal(object)
		r.must(err)
		if err := rig.Client.Patch(r.ctx, object, client.RawPatch(types.ApplyPatchType, manifest), client.FieldOwner(r.tool), client.ForceOwnership); apierrors.IsForbidden(err) {
			refusals = append(refusals, err)
		} else {
			r.must(err)
		}
	}
	return refusals
}

func (r *repository) annotate(key, value string, objects ...client.Object) {
	for _, object := range objects {
		meta := metav1.ObjectMeta{Annotations: object.GetAnnotations()}
		metav1.SetMetaDataAnnotation(&meta, key, value)
		object.SetAnnotations(meta.Annotations)
	}
}

func (c *cluster) expectRefused(err error, texts ...string) {
	c.t.Helper()
	for _, text := range texts {
		if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), text) {
			c.t.Fatalf("got %v, want a refusal with %q", err, text)
		}
	}
}

// expectAllRefused checks that every object which declares a version is refused.
func (r *repository) expectAllRefused(version string, texts ...string) {
	r.t.Helper()
	refusals := r.sync(version)
	if want := max(len(r.objects)-1, 1); len(refusals) != want {
		r.t.Fatalf("%d writes of %s were refused, want %d: %v", len(refusals), version, want, refusals)
	}
	for _, err := range refusals {
		r.expectRefused(err, texts...)
	}
}

// declared returns the versions of the control plane and the MachineDeployment.
func (r *repository) declared() [2]string {
	return [2]string{read(r.cluster, r.Created.ControlPlane).Spec.Version, read(r.cluster, r.Created.MachineDeployment).Spec.Template.Spec.Version}
}

// upgradeWhileSyncing commits the annotation, and then applies the old and the new version in turn until the end.
func (r *repository) upgradeWhileSyncing() {
	r.t.Helper()
	if refusals := r.sync(oldVersion); len(refusals) > 0 {
		r.t.Fatal(refusals)
	}
	r.annotate(inplacev1.VersionAnnotation, nextMinor, r.objects[0])
	if r.Created.Class != nil {
		r.expectAllRefused(nextMinor, "Merge the annotation alone")
	}
	reached, release := r.gate("cp1")
	r.sync(oldVersion)
	reached()
	r.expectFinding("AppliedVersion", r.tool, "version: "+nextMinor)
	r.expectAllRefused(nextMinor, "awaits the hand-back", "once", inplacev1.AllowRolloutAnnotation)
	release()

	r.must(rig.Eventually(r.ctx, func(context.Context) error {
		declared := r.declared()
		r.sync(oldVersion)
		if now := r.declared(); now[0] < declared[0] || now[1] < declared[1] {
			return lab.Final(errors.Errorf("a sync took the pools from %s to %s", declared, now))
		}
		r.sync(nextMinor)
		if r.declared()[1] == nextMinor && r.Created.Class == nil && r.nodesAreAt(nextMinor) != nil {
			return lab.Final(errors.New("a sync gave the workers' pool the version before its nodes"))
		}
		if upgrades := r.upgrades(); upgrades[0].Status.Phase != inplacev1.ClusterUpgradeSucceeded {
			return errors.Errorf("the upgrade is at %s", upgrades[0].Status.Message)
		}
		return nil
	}))
	r.must(r.WaitSettled(r.ctx))
	r.throughout(afterwards, func() error {
		r.expectAllRefused(oldVersion, "was upgraded in place", "version: "+nextMinor)
		if refusals, upgrades := r.sync(nextMinor), r.upgrades(); len(refusals) > 0 || len(upgrades) != 1 {
			return errors.Errorf("there are %d ClusterUpgrades, and the new version met %v", len(upgrades), refusals)
		}
		return r.nothingReplaced()
	})
	r.expectAllRefused("v1.34.1", "version: "+nextMinor)
	r.must(r.CheckVersion(r.ctx, nextMinor))
}

func newRepository(t *testing.T, tool string, edits ...func(*lab.Objects)) *repository {
	t.Helper()
	r := &repository{tool: tool}
	r.cluster = newCluster(t, 1, 2, append(edits, r.inGit)...)
	return r
}

func TestGitNeitherUndoesNorOvertakesAnUpgrade(t *testing.T) {
	t.Parallel()
	r := newRepository(t, flux)
	r.upgradeWhileSyncing()
	r.expectRefused(rig.Client.Patch(r.ctx, r.Created.ControlPlane.DeepCopy(), mergePatch(versionPatch, oldVersion)), "Commit spec.version: "+nextMinor)

	// The override is also the control: the write that was refused does replace Machines.
	r.objects = r.objects[2:]
	r.annotate(inplacev1.AllowRolloutAnnotation, "earlier", r.objects...)
	r.sync(nextMinor)
	r.expectAllRefused("v1.34.1", "a new value")
	r.annotate(inplacev1.AllowRolloutAnnotation, "now", r.objects...)
	if refusals := r.sync("v1.34.1"); len(refusals) > 0 {
		t.Fatal(refusals)
	}
	r.expectReplaced(2)
}
