package steps

import (
	"slices"
)

// stock is the procedure that kubeadm documents.
func (w *Work) stock() []Step {
	return changing(slices.Concat(
		[]Step{{Name: "InstallKubeadm", Run: w.installKubeadm}},
		w.onControlPlane(
			Step{Name: "TryEtcd", Run: w.withBackup(w.tryEtcd)},
			Step{Name: "ServeEtcd", Run: w.withBackup(w.serveEtcd)},
		),
		[]Step{{Name: "RunKubeadm", Run: w.runKubeadm}},
		w.onControlPlane(Step{Name: "RestartStaticPods", Run: w.withBackup(w.restartStaticPods)}),
		[]Step{
			{Name: "InstallKubelet", Run: w.installKubelet},
			{Name: "RestartKubelet", Run: w.restartKubelet},
			{Name: "Verify", Run: w.verify},
		},
	)...)
}
