package bundle

// rules say what is kept of each kind.
var rules = map[string]rule{
	"Cluster":             resource(clusterSpec, capiStatus),
	"ClusterClass":        resource(classSpec, capiStatus),
	"KubeadmControlPlane": resource(controlPlaneSpec, capiStatus),
	"MachineDeployment":   resource(poolSpec, capiStatus),
	"MachineSet":          resource(poolSpec, capiStatus),
	"MachinePool":         resource(poolSpec, capiStatus),
	"Machine":             resource(machineSpec, capiStatus),
	"MachineHealthCheck":  resource(healthCheckSpec, capiStatus),
	"KubeadmConfig":       resource(kubeadmConfigSpec, capiStatus),

	"UpgradePolicy":  resource(policySpec, text),
	"ReleaseCatalog": resource(catalogSpec, text),
	"ClusterUpgrade": resource(clusterUpgradeSpec, text),
	"PinnedPolicy":   resource(pinnedPolicySpec, nil),
	"MachineUpgrade": resource(machineUpgradeSpec, text),
	"HookRun":        resource(hookRunSpec, hookRunStatus),

	"Event": keep("apiVersion kind type reason action count firstTimestamp lastTimestamp eventTime reportingComponent", with{
		"metadata": keep("name namespace"), "involvedObject related": reference, "series": keep("count lastObservedTime"), "message": text,
	}),
}
