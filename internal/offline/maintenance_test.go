package offline

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

func TestMaintenanceIsPlannedFromTheObjects(t *testing.T) {
	const (
		listed = `{version: %s, coreDNS: {imageTag: v1.12.0}, crictl: {version: v1.30.1, checksums: {amd64: ab}}, os: {packages: [curl=8.1]}}`
		record = `{inplace.cluster.x-k8s.io/certificates: '{"format": 1, "certificates": [{"name": "ca", "notAfter": "2035-01-01T00:00:00Z"},
			{"name": "apiserver", "authority": "ca", "notAfter": "%sT00:00:00Z"}]}'}`
		software = "crictl unknown>1.30.1, curl unknown>8.1"
	)
	releases := func(entries ...string) sample {
		return edge().set("ReleaseCatalog", "spec.releases", "["+strings.Join(entries, ",")+"]")
	}
	expiring := func(s sample, machine, day string) sample {
		return s.set(machine, "metadata.annotations", strings.Join(strings.Fields(fmt.Sprintf(record, day)), " "))
	}
	controlPlane, certificates := []string{"edge-cp"}, spec{Only: inplacev1.ScopeCertificates}
	for name, test := range map[string]struct {
		objects sample
		request spec
		want    []string
	}{
		"the whole release": {
			releases(fmt.Sprintf(listed, "v1.30.3")), spec{Version: "v1.30.3", Pools: controlPlane}, []string{"3 machines, 3 drains: coredns unknown>v1.12.0, " + software},
		},
		"its software alone": {
			releases(fmt.Sprintf(listed, "v1.30.3")), spec{Version: "v1.30.3", Pools: controlPlane, Only: inplacev1.ScopeSoftware}, []string{"3 machines, 3 drains: " + software},
		},
		"CoreDNS alone": {
			releases("{version: v1.30.3, coreDNS: {imageTag: v1.12.0}}").set("KubeadmControlPlane", "spec.kubeadmConfigSpec.clusterConfiguration.dns", "{imageTag: v1.11.1}"),
			spec{Version: "v1.30.3", Pools: controlPlane}, []string{"0 machines, 0 drains: coredns v1.11.1>v1.12.0"},
		},
		"a new minor shares its drains, and a set is installed once": {
			releases("{version: v1.30.3}", fmt.Sprintf(listed, "v1.31.4"), fmt.Sprintf(listed, "v1.32.3")).
				without("MachineDeployment", "MachineSet", "Machine/"+worker, "Machine/"+gpuWorker, "Machine/edge-md-0-k5r2p-x2j9s"),
			spec{Version: "v1.32.3"}, []string{"3 machines, 3 drains: kubelet v1.30.3>v1.31.4, coredns unknown>v1.12.0, " + software, "3 machines, 3 drains: kubelet v1.31.4>v1.32.3"},
		},
		"certificates without a record": {releases(), certificates, []string{"3 machines, 0 drains: certificates unknown>renewed if due"}},
		"names": {
			expiring(edge(), "Machine", "2027-01-01").without("UpgradePolicy").with(ours, "UpgradePolicy", "names", "{certificates: {apiServerSANs: [a.example, b.example]}}"),
			certificates, []string{"3 machines, 0 drains: SAN a.example >added, SAN b.example >added"},
		},
		"none is due": {expiring(edge(), "Machine", "2027-01-01"), certificates, nil},
		"two are": {
			expiring(expiring(expiring(edge(), "Machine", "2027-01-01"), "Machine/edge-cp-4xq7d", "2026-03-20"), "Machine/edge-cp-9bw2k", "2026-03-01").
				set("Machine/edge-cp-9bw2k", "status.conditions", `[{type: NodeReady, status: "False", reason: NodeNotReady}]`),
			certificates, []string{"2 machines, 0 drains: apiserver 2026-03-01 or 2026-03-20>renewed"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			g, result := NewWithT(t), planBothWays(t, test.objects, test.request)
			var got []string
			for _, hop := range result.Status.Hops {
				var changes []string
				for _, c := range hop.Components {
					if !strings.HasPrefix(c.Name, "kube") || c.Name == "kubelet" {
						changes = append(changes, c.Name+" "+c.From+">"+c.To)
					}
				}
				got = append(got, fmt.Sprintf("%d machines, %d drains: %s", len(hop.Machines), hop.Drains, strings.Join(changes, ", ")))
			}
			g.Expect(got).To(Equal(test.want))
			g.Expect(result.Status.Findings).To(HaveEach(HaveField("Severity", "Warning")))
		})
	}
}
