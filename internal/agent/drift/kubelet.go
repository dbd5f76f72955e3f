package drift

import (
	"slices"
	"strings"
	"time"
)

// kubeletDefaults has the kubelet's defaults that are not zero, and are the same in every supported minor.
var kubeletDefaults = object{
	"address":                                    "0.0.0.0",
	"authentication.webhook.cacheTTL":            "2m",
	"authentication.webhook.enabled":             true,
	"authorization.mode":                         "Webhook",
	"authorization.webhook.cacheAuthorizedTTL":   "5m",
	"authorization.webhook.cacheUnauthorizedTTL": "30s",
	"cgroupsPerQOS":                              true,
	"configMapAndSecretChangeDetectionStrategy":  "Watch",
	"containerLogMaxFiles":                       5,
	"containerLogMaxSize":                        "10Mi",
	"containerLogMaxWorkers":                     1,
	"containerLogMonitorInterval":                "10s",
	"contentType":                                "application/vnd.kubernetes.protobuf",
	"cpuCFSQuota":                                true,
	"cpuCFSQuotaPeriod":                          "100ms",
	"cpuManagerPolicy":                           "none",
	"cpuManagerReconcilePeriod":                  "10s",
	"enableControllerAttachDetach":               true,
	"enableDebugFlagsHandler":                    true,
	"enableDebuggingHandlers":                    true,
	"enableProfilingHandler":                     true,
	"enableServer":                               true,
	"enableSystemLogHandler":                     true,
	"enforceNodeAllocatable":                     []any{"pods"},
	"eventBurst":                                 100,
	"eventRecordQPS":                             50,
	"evictionPressureTransitionPeriod":           "5m",
	"failSwapOn":                                 true,
	"fileCheckFrequency":                         "20s",
	"hairpinMode":                                "promiscuous-bridge",
	"healthzBindAddress":                         "127.0.0.1",
	"healthzPort":                                10248,
	"httpCheckFrequency":                         "20s",
	"imageGCHighThresholdPercent":                85,
	"imageGCLowThresholdPercent":                 80,
	"imageMinimumGCAge":                          "2m",
	"kubeAPIBurst":                               100,
	"kubeAPIQPS":                                 50,
	"localStorageCapacityIsolation":              true,
	"logging.flushFrequency":                     "5s",
	"logging.format":                             "text",
	"makeIPTablesUtilChains":                     true,
	"maxOpenFiles":                               1000000,
	"maxPods":                                    110,
	"memoryManagerPolicy":                        "None",
	"nodeLeaseDurationSeconds":                   40,
	"nodeStatusMaxImages":                        50,
	"nodeStatusReportFrequency":                  "5m",
	"nodeStatusUpdateFrequency":                  "10s",
	"oomScoreAdj":                                -999,
	"podLogsDir":                                 "/var/log/pods",
	"podPidsLimit":                               -1,
	"port":                                       10250,
	"registerNode":                               true,
	"registryBurst":                              10,
	"registryPullQPS":                            5,
	"resolvConf":                                 "/etc/resolv.conf",
	"runtimeRequestTimeout":                      "2m",
	"serializeImagePulls":                        true,
	"streamingConnectionIdleTimeout":             "4h",
	"syncFrequency":                              "1m",
	"topologyManagerPolicy":                      "none",
	"topologyManagerScope":                       "container",
	"volumeStatsAggPeriod":                       "1m",
}

// systemdResolvConf is what kubeadm sets whenever it finds systemd-resolved running.
const systemdResolvConf = "/run/systemd/resolve/resolv.conf"

func compareKubeletConfigs(have, want object) []loss {
	return compare(kubeletSchema{}, "", withoutPlaceholders("", have), withoutPlaceholders("", want))
}

// withoutPlaceholders leaves out the zeros that kubeadm writes for settings that nobody has made.
func withoutPlaceholders(setting string, config object) object {
	kept := object{}
	for key, value := range config {
		name := field(setting, key)
		if nested, ok := value.(object); ok {
			kept[key] = withoutPlaceholders(name, nested)
		} else if value != "0s" && (!strings.HasPrefix(name, "logging.") || text(value) != "0") {
			kept[key] = value
		}
	}
	return kept
}

type kubeletSchema struct{}

func (kubeletSchema) ignores(setting string, have, want any) bool {
	// kubeadm keeps the endpoint among the kubelet's flags or in its instance configuration, and both outrank this file.
	return slices.Contains([]string{"apiVersion", "kind", "containerRuntimeEndpoint"}, setting) ||
		(setting == "resolvConf" && have == systemdResolvConf && want == nil)
}

func (kubeletSchema) byDefault(setting string, have any) any {
	if value, ok := kubeletDefaults[setting]; ok {
		return value
	}
	// These have a default that depends on the minor.
	if strings.HasPrefix(setting, "featureGates.") || setting == "failCgroupV1" {
		return nil
	}
	switch have.(type) {
	case bool:
		return false
	case float64:
		return 0
	}
	return ""
}

func (kubeletSchema) same(_, have, want string) bool {
	a, errA := time.ParseDuration(have)
	b, errB := time.ParseDuration(want)
	return errA == nil && errB == nil && a == b
}

func (kubeletSchema) show(_ string, value any) string {
	switch value.(type) {
	case bool, float64:
		return text(value)
	}
	return ""
}
