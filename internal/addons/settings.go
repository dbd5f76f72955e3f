package addons

import (
	"fmt"
	"slices"
	"strings"

	"github.com/coredns/corefile-migration/migration"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/preflight"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// Check finds the first step at which kubeadm or KCP would fail over the running CoreDNS. stops are the versions to
// which the control plane changes.
func (c Course) Check(s *capi.Snapshot, state *workload.State, settings *workload.Settings, stops []version.Version) []plan.Finding {
	if c.LeftToKubeadm() {
		return preflight.CoreDNS(s, state, settings, stops)
	}
	then := *settings
	for _, step := range c.Steps {
		if step.From == "" {
			break
		}
		if len(then.DNSImages) == 1 {
			then.DNSImages = []string{step.From}
		}
		var found []plan.Finding
		if !step.SkipsKubeadm && slices.ContainsFunc(stops, step.Version.Equal) {
			found = preflight.CoreDNS(s, state, &then, []version.Version{step.Version})
		}
		corefile, err := migrated(then.Corefile, step)
		if step.Pinned() != "" && step.From != step.To {
			found = append(found, refusedByKCP(&then, step, err)...)
		}
		if len(found) > 0 {
			return found
		}
		then.Corefile = corefile
	}
	return nil
}

func migrated(corefile *string, step Step) (*string, error) {
	if corefile == nil {
		return nil, nil
	}
	text, err := migration.Migrate(releaseOf(workload.ImageTag(step.From)), releaseOf(workload.ImageTag(step.To)), *corefile, false)
	if err != nil {
		return corefile, err
	}
	return &text, nil
}

func refusedByKCP(settings *workload.Settings, step Step, migrating error) []plan.Finding {
	var obstacle string
	switch {
	case settings.Corefile == nil:
		obstacle = "has no Corefile in ConfigMap kube-system/coredns. Put it there"
	case migrating != nil:
		obstacle = fmt.Sprintf("has a Corefile that cannot be migrated (%v). Correct it in ConfigMap kube-system/coredns", migrating)
	case len(settings.BesideCorefile) > 0:
		obstacle = fmt.Sprintf("has %s in ConfigMap kube-system/coredns, of which KCP keeps only the Corefile. Move that to another ConfigMap", strings.Join(settings.BesideCorefile, ", "))
	default:
		return nil
	}
	return []plan.Finding{{
		Severity: plan.Error, Check: "CoreDNSNotMigratable", Object: "Deployment/coredns",
		Message: fmt.Sprintf("is to run %s, but %s, or take coreDNS out of the release %s.", step.To, obstacle, step.Version),
	}}
}
