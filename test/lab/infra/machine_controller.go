package infra

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/annotations"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	labv1 "github.com/cluster-api-inplace/cluster-api-inplace/test/lab/infra/v1alpha1"
)

const bootTimeout = 10 * time.Minute

type machineReconciler struct {
	client client.Client
	// live reads past the cache, which may not show yet that a node has booted, or failed to.
	live    client.Reader
	backend Backend
	names   nodeNames
}

func setupMachineController(mgr ctrl.Manager, backend Backend) error {
	ofCluster, err := util.ClusterToTypedObjectsMapper(mgr.GetClient(), &labv1.LabMachineList{}, mgr.GetScheme())
	if err != nil {
		return err
	}
	ofMachine := util.MachineToInfrastructureMapFunc(labv1.GroupVersion.WithKind("LabMachine"))
	return ctrl.NewControllerManagedBy(mgr).
		For(&labv1.LabMachine{}).
		Watches(&clusterv1.Machine{}, handler.EnqueueRequestsFromMapFunc(ofMachine)).
		Watches(&clusterv1.Cluster{}, handler.EnqueueRequestsFromMapFunc(ofCluster)).
		WithOptions(controller.Options{MaxConcurrentReconciles: concurrency}).
		Complete(&machineReconciler{client: mgr.GetClient(), live: mgr.GetAPIReader(), backend: backend, names: nodeNames{last: map[nameSeries]int{}}})
}

func (r *machineReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	labMachine := &labv1.LabMachine{}
	if err := r.client.Get(ctx, req.NamespacedName, labMachine); err != nil || settled(labMachine) {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if err := r.live.Get(ctx, req.NamespacedName, labMachine); err != nil || settled(labMachine) {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	machine, err := util.GetOwnerMachine(ctx, r.client, labMachine.ObjectMeta)
	if err != nil || machine == nil {
		return ctrl.Result{}, err
	}
	cluster, err := util.GetClusterByName(ctx, r.client, machine.Namespace, machine.Spec.ClusterName)
	if err != nil || annotations.IsPaused(cluster, labMachine) {
		return ctrl.Result{}, err
	}

	switch {
	case !labMachine.DeletionTimestamp.IsZero():
		return ctrl.Result{}, r.delete(ctx, nodeOf(cluster, machine, labMachine), labMachine)
	case labMachine.Spec.ProviderID != "":
		// It has booted, and a move has dropped its status.
		return ctrl.Result{}, r.report(ctx, cluster, machine, labMachine)
	case machine.Spec.Bootstrap.DataSecretName == nil:
		return ctrl.Result{}, nil
	default:
		return ctrl.Result{}, r.provision(ctx, cluster, machine, labMachine)
	}
}

// settled reports whether there is nothing left to do. A failed boot stays failed: a second try would hide
// from the tests that bootstrap data or a cluster was broken.
func settled(m *labv1.LabMachine) bool {
	return m.DeletionTimestamp.IsZero() && (m.Status.Initialization.Provisioned || m.Status.BootFailure != "")
}

func nodeOf(cluster *clusterv1.Cluster, machine *clusterv1.Machine, labMachine *labv1.LabMachine) Node {
	name := labMachine.Status.NodeName
	return Node{
		Cluster:    cluster,
		Machine:    machine,
		Name:       name,
		Version:    cmp.Or(labMachine.Spec.Image, machine.Spec.Version),
		ProviderID: fmt.Sprintf("lab://%s/%s/%s", cluster.Namespace, cluster.Name, name),
	}
}

func (r *machineReconciler) provision(ctx context.Context, cluster *clusterv1.Cluster, machine *clusterv1.Machine, labMachine *labv1.LabMachine) error {
	bootstrap := &corev1.Secret{}
	key := client.ObjectKey{Namespace: machine.Namespace, Name: *machine.Spec.Bootstrap.DataSecretName}
	if err := r.live.Get(ctx, key, bootstrap); err != nil {
		return errors.Wrap(err, "reading the bootstrap data")
	}
	if err := patch(ctx, r.client, labMachine, func() { controllerutil.AddFinalizer(labMachine, finalizer) }); err != nil {
		return err
	}
	if labMachine.Status.NodeName == "" {
		if err := patchStatus(ctx, r.client, labMachine, func() { labMachine.Status.NodeName = r.names.next(cluster, machine) }); err != nil {
			return err
		}
	}

	node := nodeOf(cluster, machine, labMachine)
	node.BootstrapData = bootstrap.Data["value"]
	log := ctrl.LoggerFrom(ctx).WithValues("node", node.Name, "version", node.Version)
	log.Info("Booting node")
	bootCtx, cancel := context.WithTimeout(ctx, bootTimeout)
	defer cancel()
	if err := r.backend.CreateNode(bootCtx, node); err != nil {
		log.Error(err, "Node failed to boot")
		return patchStatus(ctx, r.client, labMachine, func() { labMachine.Status.BootFailure = err.Error() })
	}
	log.Info("Node has joined")

	if err := patch(ctx, r.client, labMachine, func() { labMachine.Spec.ProviderID = node.ProviderID }); err != nil {
		return err
	}
	return r.report(ctx, cluster, machine, labMachine)
}

// report writes the status of a node that has booted, from its provider ID alone.
func (r *machineReconciler) report(ctx context.Context, cluster *clusterv1.Cluster, machine *clusterv1.Machine, labMachine *labv1.LabMachine) error {
	return patchStatus(ctx, r.client, labMachine, func() {
		labMachine.Status.NodeName = path.Base(labMachine.Spec.ProviderID)
		node := nodeOf(cluster, machine, labMachine)
		r.names.taken(cluster, node.Name)
		labMachine.Status.Initialization.Provisioned = true
		labMachine.Status.Addresses = []clusterv1.MachineAddress{
			{Type: clusterv1.MachineInternalIP, Address: r.backend.Address(node)},
			{Type: clusterv1.MachineHostName, Address: node.Name},
		}
	})
}

func (r *machineReconciler) delete(ctx context.Context, node Node, labMachine *labv1.LabMachine) error {
	if node.Name != "" {
		ctrl.LoggerFrom(ctx).Info("Destroying node", "node", node.Name)
		if err := r.backend.DeleteNode(ctx, node); err != nil {
			return errors.Wrapf(err, "destroying node %s", node.Name)
		}
	}
	return patch(ctx, r.client, labMachine, func() { controllerutil.RemoveFinalizer(labMachine, finalizer) })
}

// nodeNames hands out cp1, cp2, w1 and so on. It never repeats a name within a cluster, so a replacement is
// plain to see. Memory is enough to hold the count, since no node outlives the provider.
type nodeNames struct {
	mu   sync.Mutex
	last map[nameSeries]int
}

type nameSeries struct {
	cluster types.UID
	prefix  string
}

func (n *nodeNames) next(cluster *clusterv1.Cluster, machine *clusterv1.Machine) string {
	series := nameSeries{cluster: cluster.UID, prefix: "w"}
	if util.IsControlPlaneMachine(machine) {
		series.prefix = "cp"
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.last[series]++
	return fmt.Sprintf("%s%d", series.prefix, n.last[series])
}

// taken notes a name that the provider of another management cluster may have handed out.
func (n *nodeNames) taken(cluster *clusterv1.Cluster, name string) {
	series := nameSeries{cluster: cluster.UID, prefix: strings.TrimRight(name, "0123456789")}
	number, _ := strconv.Atoi(name[len(series.prefix):])
	n.mu.Lock()
	defer n.mu.Unlock()
	n.last[series] = max(n.last[series], number)
}
