package preflight

import (
	"slices"
	"strings"
)

// The minors whose removals are known.
const firstKnownMinor, lastKnownMinor = 31, 37

// removals is what a minor of Kubernetes rejects, and the minor before it accepted.
type removals struct {
	// flags come from the components' options packages. etcd's come from etcdmain/config.go and embed/config.go
	// in go.etcd.io/etcd/server/v3, at the release that kubeadm installs: 3.6 from 1.34 on, and 3.7 from 1.37 on.
	flags map[component]names

	// gates are gone. lockedOn and lockedOff are still known, but only with that value. They come from
	// pkg/features in k8s.io/kubernetes, and from the packages of apiserver, apiextensions-apiserver, client-go,
	// component-base and controller-manager that register their gates beside them.
	gates, lockedOn, lockedOff names

	// plugins are admission plugins, from pkg/kubeapiserver/options/plugins.go.
	plugins names

	// apis have left the API server's scheme, in pkg/apis/*/install. One that is merely no longer served may
	// still be named in --runtime-config.
	apis names
}

// names are separated by white space. One that ends in * stands for all that begin so.
type names string

func (n names) has(name string) bool {
	return slices.ContainsFunc(strings.Fields(string(n)), func(known string) bool {
		prefix, family := strings.CutSuffix(known, "*")
		return name == known || family && strings.HasPrefix(name, prefix)
	})
}

// removedIn is by minor. It is the difference between the sources of Kubernetes v1.30.3, v1.31.4, v1.32.3,
// v1.33.4, v1.34.3, v1.35.4, v1.36.3 and v1.37.1. The control plane's new components are images that are not on
// the nodes yet, so they cannot be asked.
var removedIn = map[uint64]removals{
	31: {
		flags: map[component]names{
			apiServer: `cloud-provider-gce-l7lb-src-cidrs cloud-provider-gce-lb-src-cidrs`,
			controllerManager: `cloud-provider-gce-lb-src-cidrs horizontal-pod-autoscaler-downscale-delay
				horizontal-pod-autoscaler-upscale-delay volume-host-allow-local-loopback volume-host-cidr-denylist`,
			kubelet: `iptables-drop-bit iptables-masquerade-bit keep-terminated-pod-volumes`,
		},
		gates: `APIPriorityAndFairness CSIMigrationRBD CSINodeExpandSecret ConsistentHTTPGetHandlers
			CustomResourceValidationExpressions DefaultHostNetworkHostPortsInPodTemplates InTreePluginAWSUnregister
			InTreePluginAzureDiskUnregister InTreePluginAzureFileUnregister InTreePluginGCEUnregister
			InTreePluginOpenStackUnregister InTreePluginRBDUnregister InTreePluginvSphereUnregister JobReadyPods
			ReadWriteOncePod ServiceNodePortStaticSubrange SkipReadOnlyValidationGCE`,
		lockedOn: `AppArmor AppArmorFields DevicePluginCDIDevices DisableCloudProviders
			DisableKubeletCloudCredentialProviders ElasticIndexedJob JobPodFailurePolicy
			KubeProxyDrainingTerminatingNodes LogarithmicScaleDown PDBUnhealthyPodEvictionPolicy
			PersistentVolumeLastPhaseTransitionTime PodDisruptionConditions StatefulSetStartOrdinal`,
		plugins: `PersistentVolumeLabel`,
		apis:    `resource.k8s.io/v1alpha2`,
	},
	32: {
		gates: `CloudDualStackNodeIPs DRAControlPlaneController HPAContainerMetrics KMSv2 KMSv2KDF
			LegacyServiceAccountTokenCleanUp MinDomainsInPodTopologySpread NewVolumeManagerReconstruction
			NodeOutOfServiceVolumeDetach PodHostIPs ServerSideApply ServerSideFieldValidation
			StableLoadBalancerNodeSet ValidatingAdmissionPolicy ZeroLimitedNominalConcurrencyShares`,
		lockedOn: `ComponentSLIs CronJobsScheduledAnnotation CustomResourceFieldSelectors LoadBalancerIPMode MemoryManager
			PodIndexLabel RetryGenerateName ServiceAccountTokenJTI ServiceAccountTokenNodeBindingValidation
			ServiceAccountTokenPodNodeInfo SizeMemoryBackedVolumes StatefulSetAutoDeletePVC
			StrictCostEnforcementForVAP StrictCostEnforcementForWebhooks StructuredAuthorizationConfiguration`,
		lockedOff: `AllowServiceLBStatusOnNonLB`,
		apis:      `coordination.k8s.io/v1alpha1`,
	},
	33: {
		flags: map[component]names{
			apiServer: `cloud-config cloud-provider`,
		},
		gates: `APIListChunking AdmissionWebhookMatchConditions AggregatedDiscoveryEndpoint AppArmor AppArmorFields
			CPUManager DisableCloudProviders DisableKubeletCloudCredentialProviders EfficientWatchResumption
			JobPodFailurePolicy KubeProxyDrainingTerminatingNodes PDBUnhealthyPodEvictionPolicy
			PersistentVolumeLastPhaseTransitionTime RemainingItemCount VolumeCapacityPriority WatchBookmark`,
		lockedOn: `AnyVolumeDataSource BtreeWatchCache CPUManagerPolicyOptions CRDValidationRatcheting CSIMigrationPortworx
			HonorPVReclaimPolicy JobBackoffLimitPerIndex JobSuccessPolicy MatchLabelKeysInPodAffinity
			NFTablesProxyMode NodeInclusionPolicyInPodTopologySpread RecursiveReadOnlyMounts
			ServiceAccountTokenNodeBinding ServiceTrafficDistribution SidecarContainers TopologyAwareHints`,
		lockedOff: `WatchFromStorageWithoutResourceVersion`,
	},
	34: {
		flags: map[component]names{
			kubelet: `cloud-config register-schedulable`,
			etcd:    `enable-v2 experimental-enable-v2v3 proxy proxy-*`,
		},
		gates: `DevicePluginCDIDevices ElasticIndexedJob LegacySidecarContainers PodDisruptionConditions
			StatefulSetStartOrdinal`,
		lockedOn: `APIServerTracing AnonymousAuthConfigurableEndpoints AuthorizeNodeWithSelectors AuthorizeWithSelectors
			ConsistentListFromCache JobPodReplacementPolicy KubeletCgroupDriverFromCRI KubeletTracing
			MultiCIDRServiceAllocator NodeSwap OrderedNamespaceDeletion PodLifecycleSleepAction
			PodLifecycleSleepActionAllowZero RecoverVolumeExpansionFailure RelaxedDNSSearchValidation
			RelaxedEnvironmentVariableValidation ResilientWatchCacheInitialization SchedulerQueueingHints
			SeparateTaintEvictionController StreamingCollectionEncodingToJSON StreamingCollectionEncodingToProtobuf
			StructuredAuthenticationConfiguration WinDSR WinOverlay`,
		apis: `networking.k8s.io/v1alpha1`,
	},
	35: {
		flags: map[component]names{
			kubelet: `pod-infra-container-image`,
		},
		gates: `AllowServiceLBStatusOnNonLB ComponentSLIs CronJobsScheduledAnnotation LoadBalancerIPMode PodIndexLabel
			ProbeHostPodSecurityStandards SizeMemoryBackedVolumes StatefulSetAutoDeletePVC
			StrictCostEnforcementForVAP StrictCostEnforcementForWebhooks UserNamespacesPodSecurityStandards`,
		lockedOn: `AggregatedDiscoveryRemoveBetaType DisableAllocatorDualWrite DynamicResourceAllocation ExecProbeTimeout
			ImageMaximumGCAge InPlacePodVerticalScaling JobManagedBy PodObservedGenerationTracking
			PreferSameTrafficDistribution SupplementalGroupsPolicy SystemdWatchdog`,
		lockedOff: `AllowOverwriteTerminationGracePeriodSeconds`,
		apis:      `storagemigration.k8s.io/v1alpha1`,
	},
	36: {
		gates: `CSIMigrationPortworx HonorPVReclaimPolicy InPlacePodVerticalScalingAllocatedStatus
			InTreePluginPortworxUnregister MemoryManager ServiceTrafficDistribution
			StructuredAuthorizationConfiguration TopologyAwareHints WatchFromStorageWithoutResourceVersion`,
		lockedOn: `CSIServiceAccountTokenSecrets DRAAdminAccess DeclarativeValidation DisableNodeKubeProxyVersion
			ExternalServiceAccountTokenSigner ImageVolume InOrderInformers KubeletFineGrainedAuthz KubeletPSI
			KubeletPodResourcesDynamicResources KubeletPodResourcesGet MutableCSINodeAllocatableCount NodeLogQuery
			ProcMountType SELinuxChangePolicy SELinuxMountReadWriteOncePod TopologyManagerPolicyOptions
			UserNamespacesSupport VolumeAttributesClass`,
		lockedOff: `GitRepoVolumeDriver SeparateCacheWatchRPC`,
		apis:      `autoscaling/v2beta1 autoscaling/v2beta2 scheduling.k8s.io/v1alpha1`,
	},
	37: {
		flags: map[component]names{
			controllerManager: `concurrent-service-syncs`,
			kubelet: `application-metrics-count-limit boot-id-file container-hints containerd containerd-namespace
				enable-load-reader event-storage-age-limit event-storage-event-limit global-housekeeping-interval
				log-cadvisor-usage machine-id-file storage-driver-*`,
			etcd: `discovery discovery-proxy experimental-*`,
		},
		gates: `APIServerTracing AnonymousAuthConfigurableEndpoints AnyVolumeDataSource AuthorizeNodeWithSelectors
			AuthorizeWithSelectors BtreeWatchCache ConsistentListFromCache GangScheduling JobBackoffLimitPerIndex
			JobPodReplacementPolicy JobSuccessPolicy LogarithmicScaleDown OrderedNamespaceDeletion
			PodLifecycleSleepAction PodLifecycleSleepActionAllowZero PreventStaticPodAPIReferences
			RelaxedDNSSearchValidation ResilientWatchCacheInitialization RetryGenerateName SchedulerQueueingHints
			SidecarContainers StreamingCollectionEncodingToJSON StreamingCollectionEncodingToProtobuf
			StructuredAuthenticationConfiguration WorkloadAwarePreemption`,
		lockedOn: `DRAExtendedResource DRAPrioritizedList DRAResourceClaimDeviceStatus DisableCPUQuotaWithExclusiveCPUs
			HPAConfigurableTolerance HostnameOverride InPlacePodVerticalScalingInitContainers NodeDeclaredFeatures
			PLEGOnDemandRelist PodReadyToStartContainersCondition RelaxedServiceNameValidation
			WatchCacheInitializationPostStartHook`,
		lockedOff: `DeclarativeValidationTakeover`,
		plugins:   `JobValidation PodGroupWorkloadExists`,
		apis:      `scheduling.k8s.io/v1alpha2`,
	},
}
