package cli_test

import (
	"fmt"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

func TestBundle(t *testing.T) {
	r := newRig(t)
	r.putSavedObjects()
	r.midHop(running())
	r.refuse("GET events", forbidden("not for you"))
	directory := t.TempDir()
	prod, edge := filepath.Join(directory, "prod.tar.gz"), filepath.Join(directory, "edge.tar.gz")

	r.run(0, "bundle prod --file "+prod, "bundle edge -n edge-sites --no-nodes --file "+edge)
	other := " --file " + filepath.Join(directory, "other")
	r.run(2, "bundle prod --file "+prod, "bundle prod --file "+filepath.Join(directory, "missing", "prod"), "bundle prod --file -",
		"bundle nobody"+other, "bundle ../prod", "bundle prod --machines a/b"+other, "bundle prod --no-nodes --machines a"+other)
	r.golden(directory+"/", "")

	const plan = " -n edge-sites --to v1.34.3 -o json"
	r.Expect(r.run(0, "plan -f "+edge+plan)).To(Equal(r.run(0, "plan edge --objects-only"+plan)))
	r.Expect(filepath.Glob(filepath.Join(directory, "*"))).To(ConsistOf(prod, edge))
}

func TestTooManyMachinesAreRefusedBeforeTheyAreRead(t *testing.T) {
	r := newRig(t)
	for i := range 5001 {
		machine := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: clusterv1.GroupVersion.String(), Kind: "Machine"}, ObjectMeta: meta(fmt.Sprint("w", i))}
		machine.Labels = map[string]string{clusterv1.ClusterNameLabel: "prod"}
		r.put(machine)
	}
	r.run(2, "plan prod --to v1.34.3 --objects-only")
	r.golden()
}
