package upkeep

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/certificates"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/release"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// need is a request that the manager makes unasked. All of this file is pure.
type need struct {
	spec inplacev1.ClusterUpgradeSpec

	// cause tells one occasion from another.
	cause string
}

func causeOf(facts []string) string {
	sum := sha256.Sum256([]byte(strings.Join(facts, "\n")))
	return fmt.Sprintf("%x", sum[:8])
}

// certificatesDue returns the request for what is due on any control-plane node, or not yet in KCP.
func certificatesDue(s *capi.Snapshot, catalog *inplacev1.ReleaseCatalog, wanted certificates.Wanted, now time.Time) (need, bool) {
	var due []string
	if wanted.Undeclared {
		due = append([]string{"names"}, wanted.SANs...)
	}
	for _, machine := range s.Pools[0].Machines {
		if !runs(machine, s.Pools[0].Version(), catalog) {
			return need{}, false // It is in the middle of something, which a request that keeps versions would refuse.
		}
		record, _ := certificates.Of(machine)
		for _, what := range record.Due(wanted.Work, now) {
			due = append(due, machine.Name+" "+what)
		}
	}
	spec := inplacev1.ClusterUpgradeSpec{Version: s.Pools[0].Version(), Only: inplacev1.ScopeCertificates}
	return need{spec: spec, cause: causeOf(due)}, len(due) > 0 && len(s.Pools[0].Machines) > 0
}

// softwareDue returns the request for the first pool in which a Machine lacks the software that the pool was brought
// to. That must still be the catalog's: a change of the catalog waits for a request. joining is true if there is a
// Machine that is not ready for it yet.
func softwareDue(s *capi.Snapshot, catalog *inplacev1.ReleaseCatalog) (_ need, found, joining bool) {
	for _, pool := range s.Pools {
		if set := pool.Software(); set == "" || set != machineupgrades.SoftwareSet(listed(catalog, pool.Version()).Software) {
			continue
		}
		var lacking, others []string
		for _, machine := range pool.Machines {
			switch lacks := capi.SoftwareOf(machine) != pool.Software(); {
			case !runs(machine, pool.Version(), catalog):
				others, joining = append(others, machine.Name), joining || (lacks && machine.Status.NodeInfo == nil)
			case lacks:
				lacking = append(lacking, machine.Name)
			}
		}
		if len(lacking) > 0 && (len(others) == 0 || !pool.IsControlPlane()) {
			spec := inplacev1.ClusterUpgradeSpec{Version: pool.Version(), Only: inplacev1.ScopeSoftware, Pools: []string{pool.ID}, Skip: others}
			return need{spec: spec, cause: causeOf(slices.Concat([]string{pool.Software()}, lacking))}, true, joining
		}
	}
	return need{}, false, joining
}

func listed(catalog *inplacev1.ReleaseCatalog, text string) (found inplacev1.Release) {
	if v, err := version.Parse(text); err == nil && catalog != nil {
		found, _ = release.Find(catalog, v)
	}
	return found
}

// runs reports whether the Machine is there to stay, and declares and runs the version.
func runs(machine *clusterv1.Machine, text string, catalog *inplacev1.ReleaseCatalog) bool {
	kubelet, err := version.Parse(ptr.Deref(machine.Status.NodeInfo, corev1.NodeSystemInfo{}).KubeletVersion)
	declared, _ := version.Parse(text)
	return err == nil && machine.DeletionTimestamp.IsZero() && machine.Spec.Version == text && release.Runs(kubelet, declared, listed(catalog, text).Artifacts)
}
