package report

import inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"

// group is a kind of work, which has one colour in the picture whoever does it.
type group struct{ name, colour string }

// The colours stay apart for colour-blind readers, and show on white and on black.
var (
	downloading = group{"Download", "#56b4e9"}
	checking    = group{"Checks", "#f0d442"}
	draining    = group{"Drain, uncordon", "#cc79a7"}
	backingUp   = group{"Backup", "#8c6d31"}
	restarting  = group{"Restart", "#e69f00"}
	kubeadm     = group{"kubeadm upgrade", "#2f7fc1"}
	verifying   = group{"Verify", "#009e73"}
	other       = group{"Other", "#9aa4ae"}
	// waiting is a machine's wait for its turn, and is not drawn.
	waiting = group{}

	groups = []group{downloading, checking, draining, backingUp, restarting, kubeadm, verifying, other}
)

var groupOfPhase = map[inplacev1.MachineUpgradePhase]group{
	inplacev1.MachineUpgradeInspecting: checking,
	inplacev1.MachineUpgradeStaging:    downloading,
	inplacev1.MachineUpgradeStaged:     waiting,
	inplacev1.MachineUpgradeChecking:   checking,
	inplacev1.MachineUpgradeDraining:   draining,
	inplacev1.MachineUpgradeDrained:    checking,
	inplacev1.MachineUpgradeVerifying:  verifying,
}

// groupOfStep holds the steps of the manual procedure and of the agent's Upgrade job.
var groupOfStep = map[string]group{
	DownloadKubeadm: downloading, DownloadKubelet: downloading,
	"CheckHost": checking, "Preflight": checking, "CheckLocalChanges": checking, "ChooseMethod": checking,
	Drain: draining, Uncordon: draining,
	"SnapshotEtcd": backingUp, "Backup": backingUp,
	"StopControlPlane": restarting, "StartEtcd": restarting, "StartAPIServer": restarting, "StartControllers": restarting,
	"TryEtcd": restarting, "ServeEtcd": restarting, "RestartStaticPods": restarting, RestartKubelet: restarting,
	RunKubeadm: kubeadm,
	"Verify":   verifying, AwaitNodes: verifying,
}

// groupOf goes by the phase, except within Upgrading and in the manual procedure.
func groupOf(span Span) group {
	if g, known := groupOfPhase[inplacev1.MachineUpgradePhase(span.Phase)]; known {
		return g
	}
	if g, known := groupOfStep[span.Step]; known {
		return g
	}
	return other
}
