package crash

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/annotations"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

var components = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"}

// node keeps the agent's side of the contract in package job: it runs each ID once, and one job at a time.
type node struct {
	version string
	staged  bool

	// kubeadmRuns counts the upgrade jobs that were started.
	kubeadmRuns int

	// scripts are those of the hooks that were started, each after a space.
	scripts string

	// halfway is true if the last upgrade has failed without a rollback.
	halfway bool

	// rolledBackFrom is the version of the last upgrade, if that was rolled back.
	rolledBackFrom string

	// running is the unfinished job, if any. Copies of a world share it, and the array under journals.
	running  *job.Job
	journals []job.Journal

	leadsEtcd bool

	flaw            flaw
	dead, hooksFail bool
}

// flaw is what goes wrong when a node is upgraded.
type flaw int

const (
	sound flaw = iota
	kubeletFails
	diesForGood
	rollbackFails
)

func (w *world) join(machine *clusterv1.Machine) {
	name, version := machine.Name, machine.Spec.Version
	w.management.add(machine)
	w.nodes[name] = node{version: version}
	w.workload.add(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{
		Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		NodeInfo:   corev1.NodeSystemInfo{KubeletVersion: version, OperatingSystem: "linux", Architecture: "amd64"},
	}})

	pod := func(namespace, program string, annotations map[string]string) {
		w.workload.add(&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: program + "-" + name, Annotations: annotations},
			Spec:       corev1.PodSpec{NodeName: name, Containers: []corev1.Container{{Name: program, Image: image(program, version)}}},
			Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
		})
	}
	if !util.IsControlPlaneMachine(machine) {
		pod(metav1.NamespaceDefault, "app", nil)
		return
	}
	for _, component := range components {
		pod(metav1.NamespaceSystem, component, map[string]string{corev1.MirrorPodAnnotationKey: ""})
	}
}

func image(program, version string) string { return "registry.invalid/" + program + ":" + version }

func (w *world) changeNode(name string, change func(*node)) {
	n := w.nodes[name]
	change(&n)
	w.nodes[name] = n
}

// journal returns the node's record of a job. A job of which it has none was turned away.
func (w *world) journal(j job.Job) (journal job.Journal, known bool) {
	for _, journal := range slices.Backward(w.nodes[j.NodeName].journals) {
		if journal.JobID == j.ID {
			return journal, true
		}
	}
	return job.Journal{JobID: j.ID, State: job.Failed, Failure: &job.Failure{Reason: job.NodeBusy, Message: "another job is running"}}, false
}

func (n *node) record(journal job.Journal) { n.journals = append(slices.Clip(n.journals), journal) }

func (w *world) deliver(j job.Job) {
	if _, known := w.journal(j); known || w.nodes[j.NodeName].running != nil {
		return
	}
	if j.Kind == job.Upgrade {
		w.checkUpgradeMayStart(j)
	}
	w.changeNode(j.NodeName, func(n *node) {
		n.running = &j
		n.record(job.Journal{JobID: j.ID, State: job.Running, Changed: j.Kind == job.Upgrade})
		if j.Kind == job.Upgrade {
			n.kubeadmRuns++
		}
		if j.Kind == job.Hook {
			n.scripts += " " + string(j.Script.Text)
		}
	})
}

// checkUpgradeMayStart notes each preparation that a crash has made the manager skip.
func (w *world) checkUpgradeMayStart(j job.Job) {
	name := j.NodeName
	together := 1
	for other, n := range w.nodes {
		if n.running != nil && n.running.Kind == job.Upgrade {
			together++
			w.forbid(together > w.atOnce || j.Role == job.ControlPlane || n.running.Role == job.ControlPlane, "%s was upgraded at the same time as %s", name, other)
		}
	}
	w.forbid(!w.nodes[name].staged, "%s was upgraded with nothing staged", name)
	w.forbid(!annotations.HasSkipRemediation(named[*clusterv1.Machine](w.management, name)), "%s was upgraded without a shield", name)
	w.forbid(!named[*corev1.Node](w.workload, name).Spec.Unschedulable, "%s was upgraded without a cordon", name)
	w.forbid(named[*corev1.Node](w.workload, name).Annotations[scaleDownDisabled] != "true", "%s was upgraded while the autoscaler could remove it", name)
	w.forbid(named[*corev1.Pod](w.workload, "app-"+name) != nil, "%s was upgraded without a drain", name)
	w.forbid(j.Version == newVersion && strings.Contains(w.kubeadmConfig(), oldGate), "%s was upgraded with a feature gate that its kubeadm does not know", name)
	w.forbid(len(w.workload.list("ClusterRoleBinding")) != 2, "%s was upgraded without kubeadm's role bindings", name)
	w.forbid(j.Kubeadm.Apply == strings.Contains(w.kubeadmConfig(), j.Version), "%s was upgraded with apply=%t", name, j.Kubeadm.Apply)
	w.forbid((j.Method == job.OneRestart) != (j.Role == job.ControlPlane), "%s was upgraded with the method %q", name, j.Method)
	for other, n := range w.nodes {
		w.forbid(w.nodes[name].leadsEtcd && other != name && strings.HasPrefix(other, "cp") && n.version == oldVersion, "etcd's leader was upgraded before %s", other)
	}
	for other, n := range w.nodes {
		behind := int(version.MustParse(j.Version).Minor()) - int(version.MustParse(n.version).Minor())
		w.forbid(behind > 3 || (strings.HasPrefix(other, "cp") && (behind > 1 || (behind != 0 && j.Role == job.Worker))),
			"%s was upgraded to %s while %s ran %s", name, j.Version, other, n.version)
	}
	w.forbid(j.Role == job.ControlPlane && !w.held(), "%s was upgraded without a hold", name)
}

func (w *world) kubeadmConfig() string {
	return named[*corev1.ConfigMap](w.workload, "kubeadm-config").Data["ClusterConfiguration"]
}

// runNodes takes every running job to its end, and reports whether there was one.
func (w *world) runNodes() (worked bool) {
	for _, name := range slices.Sorted(maps.Keys(w.nodes)) {
		if n := w.nodes[name]; n.running != nil && !n.dead {
			w.changeNode(name, w.finishJob)
			worked = true
		}
	}
	return worked
}

func (w *world) finishJob(n *node) {
	j := *n.running
	journal := job.Journal{JobID: j.ID, State: job.Succeeded, Changed: j.Kind == job.Upgrade}
	switch {
	case j.Kind == job.Stage, j.Kind == job.CleanUp:
		n.staged = j.Kind == job.Stage
	case j.Kind == job.Hook && n.hooksFail:
		journal.State, journal.Failure = job.Failed, &job.Failure{Reason: job.HookFailed, Message: "exit status 1"}
	case j.Kind != job.Upgrade:
	case n.flaw == rollbackFails || (n.flaw == kubeletFails && n.halfway):
		n.halfway, journal.State = true, job.Failed
		journal.Failure = &job.Failure{Reason: job.Unhealthy, Message: "neither kubelet starts"}
	case n.flaw == diesForGood:
		n.dead = true
		edit(w.workload, named[*corev1.Node](w.workload, j.NodeName), func(o *corev1.Node) { o.Status.Conditions[0].Status = corev1.ConditionUnknown })
		return
	case n.flaw == kubeletFails:
		n.rolledBackFrom, journal.State, journal.RolledBack = j.Version, job.Failed, true
		journal.Failure = &job.Failure{Reason: job.Unhealthy, Message: "the kubelet does not start", Log: []string{"unknown flag"}}
	default:
		n.version, n.rolledBackFrom, n.halfway = j.Version, "", false
		w.showUpgraded(j)
	}
	journal.Facts = &job.Facts{Architecture: "amd64", Versions: map[string]string{"kubelet": n.version}, RolledBackFrom: n.rolledBackFrom, LeadsEtcd: n.leadsEtcd}
	n.running = nil
	n.record(journal)
}

// showUpgraded makes the changes of kubeadm and the kubelet in the workload cluster.
func (w *world) showUpgraded(j job.Job) {
	edit(w.workload, named[*corev1.Node](w.workload, j.NodeName), func(o *corev1.Node) { o.Status.NodeInfo.KubeletVersion = j.Version })
	for _, component := range components {
		if pod := named[*corev1.Pod](w.workload, component+"-"+j.NodeName); pod != nil {
			edit(w.workload, pod, func(o *corev1.Pod) { o.Spec.Containers[0].Image = image(component, j.Version) })
		}
	}
	if j.Kubeadm.Apply {
		edit(w.workload, named[*corev1.ConfigMap](w.workload, "kubeadm-config"), func(o *corev1.ConfigMap) {
			o.Data["ClusterConfiguration"] = regexp.MustCompile(`v1\.\S+`).ReplaceAllString(w.kubeadmConfig(), j.Version)
		})
	}
}
