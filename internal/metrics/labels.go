package metrics

import (
	"regexp"
	"slices"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// The values of the label "role".
const (
	controlPlane = "ControlPlane"
	worker       = "Worker"
)

// other stands for a step or a reason that is not listed. Nodes name both, and must not be able to add series.
const other = "Other"

// atConsole is the reason, or the warning, of a MachineUpgrade whose node was rolled back by a person after its end.
const atConsole = "RolledBack"

var (
	// clusterPhases lack Planned, since dry runs are left out.
	clusterPhases = []inplacev1.ClusterUpgradePhase{
		inplacev1.ClusterUpgradeWaiting, inplacev1.ClusterUpgradeStaging, inplacev1.ClusterUpgradeUpgrading, inplacev1.ClusterUpgradeHandingBack,
		inplacev1.ClusterUpgradeSuspended, inplacev1.ClusterUpgradeStalled, inplacev1.ClusterUpgradeSucceeded, inplacev1.ClusterUpgradeCancelled,
	}

	// workingPhases are timed. The others only wait for a turn, or are the end.
	workingPhases = []inplacev1.MachineUpgradePhase{
		inplacev1.MachineUpgradeInspecting, inplacev1.MachineUpgradeStaging, inplacev1.MachineUpgradeChecking, inplacev1.MachineUpgradeDraining,
		inplacev1.MachineUpgradeUpgrading, inplacev1.MachineUpgradeVerifying, inplacev1.MachineUpgradeCleaningUp,
	}
	machinePhases = slices.Concat(workingPhases, []inplacev1.MachineUpgradePhase{
		inplacev1.MachineUpgradeStaged, inplacev1.MachineUpgradeDrained,
		inplacev1.MachineUpgradeSucceeded, inplacev1.MachineUpgradeFailed, inplacev1.MachineUpgradeCancelled,
	})

	// steps are the agent's. A test compares them, and the reasons, with its source.
	steps = []string{
		"Backup", "BeginChores", "BeginPackages", "CheckHost", "CheckIdentity", "CheckLocalChanges", "CheckSettings", "ChooseMethod",
		"ConfigureKubelet", "Download", "InstallKubeadm", "InstallKubelet", "InstallPackages", "InstallPrograms", "IssueCertificates",
		"ListCertificates", "LoadCertificates", "Observe", "Preflight", "PrepareBinaries", "PrepareChores", "PullImages", job.RebootStep,
		"RemoveBinaries", "RemoveOldAgents", "RemoveOldBackups", "RenewCertificates", "RestartContainerd", "RestartKubelet",
		"RestartStaticPods", "RollbackFiles", "RollbackVerify", "RunKubeadm", "ServeEtcd", "SnapshotEtcd", "StageChores", "StartAPIServer",
		"StartControllers", "StartEtcd", "StopControlPlane", "TryEtcd", "Verify", "VerifyBoot", "VerifyCertificates", "VerifyKubernetes",
		"VerifyRuntime", other,
	}

	// reasons are those with which a MachineUpgrade fails.
	reasons = []job.Reason{
		job.CertificateExpired, job.CgroupV1, job.ChecksumMismatch, job.ContainerdSettings, job.ContainerRuntime, job.DiskFull, job.DiskSpace,
		job.DownloadFailed, job.EtcdQuorumAtRisk, job.ImagePullFailed, job.InitramfsMissing, job.InvalidJob, job.JournalDamaged,
		job.KubeadmFailed, job.KubeadmSettings, job.KubeletSettings, job.LocalChanges, job.NodeBusy, job.PackagesFailed, job.PackagesLocked,
		job.PackagesRefused, job.RebootFailed, job.RollbackRequested, job.RuntimeUnhealthy, job.StepFailed, job.Unhealthy, job.UnsupportedHost,
		job.VersionNotFound, job.WrongKernel, machineupgrades.DrainBlocked, atConsole, other,
	}
)

func listed[T ~string](values []T, value string) string {
	if slices.Contains(values, T(value)) {
		return value
	}
	return other
}

var isName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]{0,63}$`).MatchString

// stallReason needs no list, since a Cluster has one such series at most. Any check can be the reason.
func stallReason(reason string) string {
	if isName(reason) {
		return reason
	}
	return other
}

func role(isControlPlane bool) string {
	if isControlPlane {
		return controlPlane
	}
	return worker
}
