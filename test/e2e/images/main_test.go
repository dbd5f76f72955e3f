//go:build e2e && e2efull

// Package images boots real nodes from an image that is older than their cluster, with the recipe in the docs.
// It needs root on Linux.
package images

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/mirror"
)

const (
	recipeHeading = "Matching the cluster's version at boot"
	publicSource  = "https://dl.k8s.io/release"
)

var theLab *lab.Lab

func TestMain(m *testing.M) {
	lab.Main(m, lab.Options{}, func(l *lab.Lab) { theLab = l })
}

// cluster has the recipe in every pool, and only the old image.
type cluster struct {
	*lab.Cluster
	// source serves the recipe alone, and not the upgrade.
	source *mirror.Mirror
	// command is the recipe's entry in preKubeadmCommands.
	command string
}

// createCluster returns a cluster with one control-plane node, which is deleted when the test ends.
func createCluster(t *testing.T, source *mirror.Mirror, version string, workers int32) *cluster {
	t.Helper()
	g := NewWithT(t)
	var recipe bootstrapv1.KubeadmConfigSpec
	g.Expect(theLab.RecipeYAML(recipeHeading, &recipe)).To(Succeed())
	g.Expect(recipe.PreKubeadmCommands).To(ConsistOf(ContainSubstring(publicSource)))
	// The lab renders neither, so it would not notice.
	g.Expect(fmt.Sprint(recipe.Files[0].Content, recipe.PreKubeadmCommands)).NotTo(MatchRegexp(`\{[{%#]|\$[{$]`),
		"cloud-init would take that for Jinja, or clusterctl for a variable")

	c := &cluster{source: source, command: strings.Replace(recipe.PreKubeadmCommands[0], publicSource, source.URL, 1)}
	var err error
	c.Cluster, err = theLab.CreateCluster(within(t, 10*time.Minute), lab.ClusterSpec{
		Namespace: strings.ToLower(t.Name()), Name: "c", Version: version, ControlPlanes: 1, Workers: workers,
		Edit: func(o *lab.Objects) {
			o.MachineTemplate.Spec.Template.Spec.Image = lab.OldVersion
			for _, spec := range []*bootstrapv1.KubeadmConfigSpec{&o.ControlPlane.Spec.KubeadmConfigSpec, &o.ConfigTemplate.Spec.Template.Spec} {
				spec.Files = append(spec.Files, recipe.Files...)
				spec.PreKubeadmCommands = append(spec.PreKubeadmCommands, c.command)
			}
		},
	})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
		defer cancel()
		g.Expect(c.Delete(ctx)).To(Succeed())
	})
	return c
}

func newSource(t *testing.T) *mirror.Mirror {
	t.Helper()
	source, err := theLab.NewMirror()
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { _ = source.Close() })
	return source
}

// scale returns once the pool has settled, or one of its nodes has failed to boot.
func (c *cluster) scale(ctx context.Context, pool client.Object, replicas int) error {
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas))
	if err := theLab.Client.Patch(ctx, pool.DeepCopyObject().(client.Object), patch); err != nil {
		return err
	}
	return c.WaitSettled(ctx)
}

// expectBinaries also expects no download or backup beside them.
func (c *cluster) expectBinaries(t *testing.T, node, version string) {
	t.Helper()
	g := NewWithT(t)
	g.Expect(c.CheckInstalled(t.Context(), node, version)).To(Succeed())
	g.Expect(c.Exec(t.Context(), node, "find", "/usr", "/opt", "-name", "kube*.new", "-o", "-name", "kube*.old")).To(BeEmpty())
}

// within returns a context that ends after timeout, or with the test.
func within(t *testing.T, timeout time.Duration) context.Context {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	t.Cleanup(cancel)
	return ctx
}
