package sim

import "github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"

// Host is a simulated node, with controls for tests. Package pretend documents each:
//
//	Look:     Installed, Running, Changed, Staged, Pulled, KubeadmCalls, KubeadmUpgrades, Busy
//	SSH:      StopListening, ResumeListening, DropConnections, RefuseLogins, RefuseSudo, HostKey, ChangeHostKey
//	kubeadm:  HoldKubeadm (then Gate.Waiting and Gate.Release), FailKubeadm, WithholdImages
//	Health:   SetNodeReady, SetComponentHealthy
//	PKI:      ShortenCertificates, Certificate
//	Crashes:  KillAgent, StopAgent, Reboot, Intercept
//	Packages: UsePackageManager, Publish, PackageVersions, LockPackages, Kernel, Boots, SetBootFault, PowerOn
//	Disk:     ReadFile, WriteFile, Exec
//
// The agent's waits end 20 times sooner on a Host, and count in full towards its job's timeout. The time spent
// at a Gate counts as it passes.
type Host = pretend.Machine

const hostSpeed = 20

// The arguments of Host.FailKubeadm.
const (
	InPreflight  = pretend.InPreflight
	BeforeChange = pretend.BeforeChange
	AfterChange  = pretend.AfterChange
	Always       = pretend.Always
)
