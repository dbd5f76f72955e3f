package preflight

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/ptr"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

type component string

const (
	apiServer         component = "kube-apiserver"
	controllerManager component = "kube-controller-manager"
	scheduler         component = "kube-scheduler"
	etcd              component = "etcd"
	kubelet           component = "kubelet"
)

// setting is a flag or, where the flag takes a list, one item of it.
type setting struct {
	component   component
	field       string
	flag, value string
}

// Settings finds the extra arguments in the KubeadmControlPlane that the running version accepts and one of
// the stops rejects. stops are the versions that the control plane has ahead, the target last.
func Settings(s *capi.Snapshot, stops []version.Version) []plan.Finding {
	if s.ControlPlane == nil {
		return nil
	}
	remedy := func(one setting) string {
		const replace = " and let Cluster API replace the control plane's Machines"
		switch {
		case s.Cluster.Spec.Topology.IsDefined():
			return "Remove it from the ClusterClass's template or patches" + replace + "."
		case one.component == kubelet:
			return "Remove it there" + replace + "."
		default:
			return "Remove it there" + replace + ", or see docs/checks.md for a way that keeps them."
		}
	}
	return judge(capi.ID(s.ControlPlane), "spec.kubeadmConfigSpec.", declaredSettings(s), newMinors(s, stops), remedy)
}

// ConfiguredSettings is Settings for those that are in kubeadm's ConfigMap and not in the KubeadmControlPlane.
func ConfiguredSettings(s *capi.Snapshot, configured *workload.Settings, stops []version.Version) []plan.Finding {
	declared := declaredSettings(s)
	byHand := slices.DeleteFunc(controlPlaneSettings(&configured.Configuration), func(one setting) bool { return slices.Contains(declared, one) })
	remedy := func(setting) string { return "Remove it there, in the workload cluster's kube-system." }
	return judge("ConfigMap/kubeadm-config", "", byHand, newMinors(s, stops), remedy)
}

// newMinors returns the stops that take the control plane to another minor.
func newMinors(s *capi.Snapshot, stops []version.Version) []version.Version {
	declared, _ := version.Parse(s.ControlPlane.Spec.Version)
	stops = slices.CompactFunc(slices.Clone(stops), version.Version.SameMinor)
	return slices.DeleteFunc(stops, func(stop version.Version) bool { return stop.Minor() <= declared.Minor() })
}

func judge(object, fieldPrefix string, settings []setting, stops []version.Version, remedy func(setting) string) []plan.Finding {
	const check = string(inplacev1.RemovedSettingsCheck)
	var findings findings
	for _, setting := range settings {
		for _, stop := range stops {
			if what, why := setting.rejection(stop.Minor()); what != "" {
				findings.add(plan.Error, check, object, "%s%s has %s, which %s, so %s would not start at %s. %s",
					fieldPrefix, setting.field, what, why, setting.component, stop, remedy(setting))
				break
			}
		}
	}
	unknown := slices.IndexFunc(stops, func(stop version.Version) bool {
		return stop.Minor() < firstKnownMinor || stop.Minor() > lastKnownMinor
	})
	if unknown >= 0 && len(settings) > 0 {
		findings.add(plan.Warning, check, object,
			"has extra arguments that were not checked against %s, since only what 1.%d to 1.%d remove is known. Compare them with Kubernetes' release notes.",
			stops[unknown], firstKnownMinor, lastKnownMinor)
	}
	return findings
}

// rejection names the setting and says why, if this minor is the first to reject it.
func (s setting) rejection(minor uint64) (what, why string) {
	removed, gone := removedIn[minor], fmt.Sprintf("1.%d removes", minor)
	if removed.flags[s.component].has(s.flag) {
		if s.component == etcd {
			gone = fmt.Sprintf("the etcd of 1.%d removes", minor)
		}
		return "the flag --" + s.flag, gone
	}
	if s.component == etcd {
		return "", ""
	}

	key, value, _ := strings.Cut(s.value, "=")
	key, value = strings.TrimSpace(key), strings.TrimSpace(value)
	switch s.flag {
	case "feature-gates":
		gate := strings.TrimPrefix(key, "kube:")
		on, _ := strconv.ParseBool(value)
		if removed.gates.has(gate) {
			return "the feature gate " + gate, gone
		}
		if on && removed.lockedOff.has(gate) || !on && removed.lockedOn.has(gate) {
			return fmt.Sprintf("the feature gate %s=%t", gate, on), fmt.Sprintf("1.%d locks to %t", minor, !on)
		}
	case "enable-admission-plugins", "disable-admission-plugins", "admission-control":
		if removed.plugins.has(key) {
			return fmt.Sprintf("the admission plugin %s in --%s", key, s.flag), gone
		}
	case "runtime-config":
		// The key may go on with a resource. The API server rejects it whether it switches the API on or off.
		if parts := strings.Split(key, "/"); len(parts) > 1 && removed.apis.has(parts[0]+"/"+parts[1]) {
			return fmt.Sprintf("the API %s/%s in --runtime-config", parts[0], parts[1]), gone
		}
	case "cloud-provider":
		// KEP-2395.
		if minor == 31 && s.value != "" && s.value != "external" {
			return fmt.Sprintf("the built-in cloud provider %q", s.value), gone
		}
	case "show-hidden-metrics-for-version":
		// ValidateShowHiddenMetricsVersion in k8s.io/component-base/metrics.
		if previous := fmt.Sprintf("1.%d", minor-1); s.value != "" && s.value != previous {
			return fmt.Sprintf("--%s=%q", s.flag, s.value), "has to be the previous minor"
		}
	}
	return "", ""
}

// declaredSettings returns the KubeadmControlPlane's. Its kubelet's matter to the Machines that it creates later.
func declaredSettings(s *capi.Snapshot) []setting {
	spec := &s.ControlPlane.Spec.KubeadmConfigSpec
	return slices.Concat(
		controlPlaneSettings(&spec.ClusterConfiguration),
		settingsOf(kubelet, "initConfiguration.nodeRegistration.kubeletExtraArgs", spec.InitConfiguration.NodeRegistration.KubeletExtraArgs),
		settingsOf(kubelet, "joinConfiguration.nodeRegistration.kubeletExtraArgs", spec.JoinConfiguration.NodeRegistration.KubeletExtraArgs),
	)
}

func controlPlaneSettings(config *bootstrapv1.ClusterConfiguration) []setting {
	settings := slices.Concat(
		settingsOf(apiServer, "clusterConfiguration.apiServer.extraArgs", config.APIServer.ExtraArgs),
		settingsOf(controllerManager, "clusterConfiguration.controllerManager.extraArgs", config.ControllerManager.ExtraArgs),
		settingsOf(scheduler, "clusterConfiguration.scheduler.extraArgs", config.Scheduler.ExtraArgs),
	)
	// An etcd whose tag is pinned stays as it is.
	if config.Etcd.Local.ImageTag == "" {
		settings = append(settings, settingsOf(etcd, "clusterConfiguration.etcd.local.extraArgs", config.Etcd.Local.ExtraArgs)...)
	}
	return settings
}

const listFlags names = "feature-gates enable-admission-plugins disable-admission-plugins admission-control runtime-config"

func settingsOf(c component, field string, args []bootstrapv1.Arg) []setting {
	var settings []setting
	for _, arg := range args {
		// Kubernetes' components read an underscore in a flag's name as a hyphen.
		flag, values := strings.ReplaceAll(arg.Name, "_", "-"), []string{ptr.Deref(arg.Value, "")}
		if listFlags.has(flag) {
			values = strings.Split(values[0], ",")
		}
		for _, value := range values {
			settings = append(settings, setting{component: c, field: field, flag: flag, value: value})
		}
	}
	return settings
}
