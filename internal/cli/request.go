package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

var ignorableChecks = []string{
	string(inplacev1.LocalChangesCheck), string(inplacev1.KubeletSettingsCheck), string(inplacev1.KubeadmSettingsCheck),
	string(inplacev1.RemovedSettingsCheck), string(inplacev1.RemovedAPIsCheck), string(inplacev1.DiskSpaceCheck),
}

// request holds the flags that make up a ClusterUpgrade's spec.
type request struct {
	to, policy, only                  string
	via, pools, skip, ignore, approve []string
	templates                         map[string]string
	allowDowngrade, ignoreWindows     bool
}

func (r *request) addPathFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&r.to, "to", "", "The `VERSION` to reach, such as v1.34.3, or v1.34 for that minor's newest known patch (required)")
	cmd.Flags().StringSliceVar(&r.via, "via", nil, "The `VERSIONS` at which the control plane stops on its way, one for each minor at most")
	completeFlag(cmd, "to", cobra.NoFileCompletions)
	completeFlag(cmd, "via", cobra.NoFileCompletions)
}

func (p *plugin) requestFlags(cmd *cobra.Command) *request {
	r, flags := &request{}, cmd.Flags()
	r.addPathFlags(cmd)
	flags.StringVar(&r.only, "only", "", "Change no version, and do only this `WORK`: certificates, which needs no --to, or software")
	flags.StringSliceVar(&r.pools, "pools", nil, "Upgrade only these `POOLS`, each by its name or as Kind/name")
	flags.StringSliceVar(&r.skip, "skip", nil, "Leave out these worker `MACHINES`")
	flags.StringSliceVar(&r.ignore, "ignore-checks", nil, "Turn the findings of these `CHECKS` into warnings: "+strings.Join(ignorableChecks, ", "))
	flags.StringVar(&r.policy, "policy", "", "The `NAME` of the UpgradePolicy, instead of the one that selects the Cluster")
	flags.StringToStringVar(&r.templates, "templates", nil, "Give pools the infrastructure templates with a new machine image, as `POOL=TEMPLATE`")
	flags.BoolVar(&r.allowDowngrade, "allow-downgrade", false, "Let the version be an earlier patch of the minor that the Cluster runs")
	flags.StringSliceVar(&r.approve, "approve", nil, "Approve these `ENTRIES` ahead: Machines, pools, hops as POOL@VERSION, or versions")
	flags.BoolVar(&r.ignoreWindows, "ignore-windows", false, "Go ahead outside the policy's windows")
	completeFlag(cmd, "only", cobra.FixedCompletions(slices.Sorted(maps.Keys(scopes)), cobra.ShellCompDirectiveNoFileComp))
	completeFlag(cmd, "approve", commaSeparated(p.completeNames(append(slices.Clone(poolKinds), machineKind)...)))
	completeFlag(cmd, "pools", commaSeparated(p.completeNames(poolKinds...)))
	completeFlag(cmd, "skip", commaSeparated(p.completeNames(machineKind)))
	completeFlag(cmd, "ignore-checks", commaSeparated(cobra.FixedCompletions(ignorableChecks, cobra.ShellCompDirectiveNoFileComp)))
	completeFlag(cmd, "policy", p.completeNames(policyKind))
	return r
}

// spec checks the flags. Its errors are bad input.
func (r *request) spec(cluster string) (spec inplacev1.ClusterUpgradeSpec, err error) {
	spec = inplacev1.ClusterUpgradeSpec{
		ClusterName: cluster, PolicyName: r.policy, AllowDowngrade: r.allowDowngrade, Pools: distinct(r.pools), Skip: distinct(r.skip),
		Approved: approvalEntries(r.approve), IgnoreWindows: r.ignoreWindows,
	}
	switch spec.Only, err = r.scope(); {
	case err != nil:
	case r.to != "":
		spec.Version, err = canonical("--to", r.to)
	case spec.Only == inplacev1.ScopeSoftware:
		err = badInputf("--to is required; give the version that the pools run, whose software they are to get")
	case spec.Only == "":
		err = badInputf("--to is required; give the version to reach, such as --to v1.34.3")
	}
	if err != nil {
		return spec, err
	}
	for _, stop := range distinct(r.via) {
		if stop, err = canonical("--via", stop); err != nil {
			return spec, err
		}
		spec.Via = append(spec.Via, stop)
	}
	for _, check := range distinct(r.ignore) {
		if !slices.Contains(ignorableChecks, check) {
			return spec, badInputf("--ignore-checks: %q cannot be ignored; those that can are %s", check, strings.Join(ignorableChecks, ", "))
		}
		spec.IgnoreChecks = append(spec.IgnoreChecks, inplacev1.IgnorableCheck(check))
	}
	if len(r.templates) > 0 {
		spec.InfrastructureTemplates = map[string]inplacev1.TemplateName{}
	}
	for pool, template := range r.templates {
		spec.InfrastructureTemplates[pool] = inplacev1.TemplateName(template)
	}
	if r.pools != nil && len(spec.Pools) == 0 {
		return spec, badInputf("--pools names no pool; leave it out to upgrade all of them")
	}
	return spec, nil
}

// canonical takes a version, or a minor alone.
func canonical(flag, text string) (string, error) {
	if _, isMinor := version.ParseMinor(text); !isMinor {
		if _, err := version.Parse(text); err != nil {
			return "", badInput(errors.Wrap(err, flag))
		}
	}
	return capi.Canonical(text), nil
}
