package bundle

import (
	"slices"
	"strings"
)

// What is kept of Cluster API's objects.
var (
	// A variable's value may be anything, and so may a class's patches and defaults.
	clusterSpec = keep("paused", with{
		"controlPlaneRef infrastructureRef": reference,
		"controlPlaneEndpoint":              keep("host port"),
		"clusterNetwork":                    keep("apiServerPort serviceDomain", with{"pods services": keep("cidrBlocks")}),
		"topology": keep("version", with{
			"classRef": reference, "variables": keep("name"), "controlPlane": topologyPool,
			"workers": keep("", with{"machineDeployments machinePools": topologyPool}),
		}),
	})
	topologyPool = keep("name class replicas failureDomain", with{"metadata": metadata})
	classSpec    = keep("kubernetesVersions", with{"variables patches": keep("name")})

	machineSpec = keep("clusterName version failureDomain minReadySeconds", with{
		"infrastructureRef": reference,
		"bootstrap":         keep("", with{"configRef": reference}),
		"readinessGates":    keep("conditionType polarity"),
		"deletion":          keep("nodeDrainTimeoutSeconds nodeVolumeDetachTimeoutSeconds nodeDeletionTimeoutSeconds"),
	})
	rollout = keep("after", with{
		"before":   keep("certificatesExpiryDays"),
		"strategy": keep("type", with{"rollingUpdate": keep("maxSurge maxUnavailable")}),
	})
	template         = keep("", with{"metadata": metadata, "spec": machineSpec})
	poolSpec         = keep("clusterName replicas paused", with{"selector": selector, "template": template, "rollout": rollout})
	controlPlaneSpec = keep("replicas version", with{"machineTemplate": template, "rollout": rollout, "kubeadmConfigSpec": kubeadmConfigSpec})

	healthCheckSpec = keep("clusterName", with{
		"selector":    selector,
		"checks":      keep("nodeStartupTimeoutSeconds", with{"unhealthyNodeConditions unhealthyMachineConditions": keep("type status timeoutSeconds")}),
		"remediation": keep("", with{"templateRef": reference, "triggerIf": keep("unhealthyLessThanOrEqualTo unhealthyInRange")}),
	})

	// capiStatus serves every kind.
	capiStatus = keep("phase observedGeneration version replicas readyReplicas availableReplicas upToDateReplicas failureDomain "+
		"lastUpdated certificatesExpiryDate expectedMachines currentHealthy remediationsAllowed", with{
		"conditions":     conditions,
		"initialization": keep("infrastructureProvisioned controlPlaneInitialized bootstrapDataSecretCreated dataSecretCreated"),
		"nodeRef":        reference,
		"addresses":      keep("type address"),
		"nodeInfo":       keep("kubeletVersion containerRuntimeVersion kernelVersion osImage operatingSystem architecture"),
		"deprecated":     keep("", with{"v1beta1": keep("failureReason", with{"conditions": conditions})}),
	})
)

// What is kept of kubeadm's settings. Commands, users, tokens, discovery, disks, Ignition and the content of files are not.
var (
	kubeadmConfigSpec = keep("format", with{
		"clusterConfiguration": clusterConfiguration,
		"files":                keep("path owner permissions"),
		"initConfiguration joinConfiguration": keep("skipPhases", with{
			"nodeRegistration": keep("criSocket imagePullPolicy ignorePreflightErrors", with{"kubeletExtraArgs": arguments}),
			"patches":          keep("directory"),
		}),
	})

	// clusterConfiguration keeps something of each field, since it matters to a plan whether there is any.
	clusterConfiguration = keep("controlPlaneEndpoint certificatesDir imageRepository encryptionAlgorithm certificateValidityPeriodDays caCertificateValidityPeriodDays", with{
		"apiServer controllerManager scheduler": component,
		"dns":                                   component,
		"etcd":                                  keep("", with{"local": component, "external": keep("caFile certFile keyFile", with{"endpoints": text})}),
		"featureGates":                          plainMap,
	})
	component = keep("imageRepository imageTag dataDir certSANs serverCertSANs peerCertSANs", with{
		"extraArgs": arguments, "extraEnvs": keep("name"), "extraVolumes": keep("name hostPath mountPath readOnly pathType"),
	})
)

// safeFlags begin with those whose values the checks read.
var safeFlags = []string{
	"feature-gates", "enable-admission-plugins", "disable-admission-plugins", "admission-control", "runtime-config", "cloud-provider", "show-hidden-metrics-for-version",
	"v", "authorization-mode", "bind-address", "cgroup-driver", "container-runtime-endpoint", "max-pods", "pod-infra-container-image", "shutdown-delay-duration",
}

var (
	safeArgument, otherArgument = keep("name value"), keep("name", with{"value": hidden})

	arguments = each(func(value any) any {
		argument, _ := value.(map[string]any)
		if name, _ := argument["name"].(string); slices.Contains(safeFlags, strings.ReplaceAll(name, "_", "-")) {
			return safeArgument(value)
		}
		return otherArgument(value)
	})
)
