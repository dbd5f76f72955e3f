package cli_test

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode"

	"github.com/google/go-cmp/cmp"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
)

var update = flag.Bool("update", false, "Write the golden files.")

var now = time.Date(2026, 3, 14, 9, 30, 0, 0, time.UTC)

const (
	// asProgram makes the test binary the plugin, under the name in its value.
	asProgram = "INPLACE_TEST_AS_PROGRAM"

	// savedObjects has the Cluster edge in the namespace edge-sites, at v1.30.3 and with a catalog.
	savedObjects = "../offline/testdata/edge.yaml"

	// hostile would clear the screen, set the window's title, forge a line and reverse the text.
	hostile = "a\x1b[2J\x1b]0;title\a\u009b2J\r\nforged\x7f\u202e\u2066z"
)

func TestMain(m *testing.M) {
	if name := os.Getenv(asProgram); name != "" {
		os.Exit(cli.Main(append([]string{name}, os.Args[1:]...)))
	}
	klog.SetLogger(klog.Logger{})
	SetDefaultEventuallyTimeout(time.Minute)
	os.Exit(m.Run())
}

// rig is a management cluster with the Cluster prod, and a transcript of what the plugin is asked and says.
type rig struct {
	*WithT
	*apiServer
	t          *testing.T
	kubeconfig string
	patience   time.Duration
	transcript strings.Builder
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	return newSerialRig(t)
}

func newSerialRig(t *testing.T) *rig {
	r := &rig{WithT: NewWithT(t), apiServer: newAPIServer(), t: t, kubeconfig: filepath.Join(t.TempDir(), "kubeconfig"), patience: time.Minute}
	server := httptest.NewServer(r.apiServer)
	t.Cleanup(server.Close)
	r.Expect(os.WriteFile(r.kubeconfig, fmt.Appendf(nil, `
current-context: edge
clusters: [{name: test, cluster: {server: %q}}]
contexts: [{name: edge, context: {cluster: test, namespace: edge}}]
`, server.URL), 0o600)).To(Succeed())
	r.put(prod(), infrastructure())
	return r
}

func meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "edge", Name: name, UID: types.UID(name), CreationTimestamp: ago(10 * time.Minute)}
}

func ago(d time.Duration) metav1.Time { return metav1.NewTime(now.Add(-d)) }

func prod() *clusterv1.Cluster {
	return &clusterv1.Cluster{
		TypeMeta: metav1.TypeMeta{APIVersion: clusterv1.GroupVersion.String(), Kind: "Cluster"}, ObjectMeta: meta("prod"),
		Spec: clusterv1.ClusterSpec{InfrastructureRef: clusterv1.ContractVersionedObjectReference{APIGroup: "infrastructure.cluster.x-k8s.io", Kind: "Metal3Cluster", Name: "prod"}},
	}
}

func infrastructure() *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "infrastructure.cluster.x-k8s.io/v1beta1", Kind: "Metal3Cluster"}, ObjectMeta: meta("prod")}
}

func annotated[T client.Object](o T, version string) T {
	o.SetAnnotations(map[string]string{inplacev1.VersionAnnotation: version})
	return o
}

func ours(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: inplacev1.GroupVersion.String(), Kind: kind}
}

// running is prod's upgrade, in the control plane's hop.
func running() *inplacev1.ClusterUpgrade {
	return &inplacev1.ClusterUpgrade{
		TypeMeta: ours("ClusterUpgrade"), ObjectMeta: meta("prod-v1.34.3"),
		Spec: inplacev1.ClusterUpgradeSpec{ClusterName: "prod", Version: "v1.34.3"},
		Status: inplacev1.ClusterUpgradeStatus{
			Phase: inplacev1.ClusterUpgradeUpgrading, Message: "Machine/cp-b: running Restart.", Version: "v1.34.3", Progress: "1/3",
			StartedAt: ago(9 * time.Minute), ExpectedAt: ago(-90 * time.Second),
			Hops: []inplacev1.Hop{
				{Pool: "KubeadmControlPlane/prod-cp", Role: "ControlPlane", From: "v1.33.4", To: "v1.34.3", Remaining: 1},
				{Pool: "MachineDeployment/prod-md", Role: "Worker", From: "v1.33.4", To: "v1.34.3", Remaining: 1},
			},
		},
	}
}

func ended(u *inplacev1.ClusterUpgrade, phase inplacev1.ClusterUpgradePhase) *inplacev1.ClusterUpgrade {
	u.Status.Phase, u.Status.FinishedAt, u.Status.ExpectedAt, u.Status.Message = phase, ago(0), metav1.Time{}, "The request was withdrawn."
	if phase == inplacev1.ClusterUpgradeSucceeded {
		u.Status.Progress, u.Status.Message = "3/3", "Every Machine runs v1.34.3."
		for i := range u.Status.Hops {
			u.Status.Hops[i].Remaining, u.Status.Hops[i].HandedBack = 0, true
		}
	}
	return u
}

func stalled(u *inplacev1.ClusterUpgrade, message string) *inplacev1.ClusterUpgrade {
	u.Status.Phase, u.Status.ExpectedAt, u.Status.Message = inplacev1.ClusterUpgradeStalled, metav1.Time{}, message
	return u
}

func byAnnotation(u *inplacev1.ClusterUpgrade) *inplacev1.ClusterUpgrade {
	u.Labels = map[string]string{inplacev1.FromAnnotationLabel: "true"}
	return u
}

// machine is a MachineUpgrade of the running upgrade. A name that begins with cp makes it one of the control plane.
func machine(name string, phase inplacev1.MachineUpgradePhase) *inplacev1.MachineUpgrade {
	m := &inplacev1.MachineUpgrade{
		TypeMeta: ours("MachineUpgrade"), ObjectMeta: meta(name + "-4f09c1"),
		Spec: inplacev1.MachineUpgradeSpec{
			ClusterName: "prod", MachineName: name, NodeName: "node-" + name, Version: "v1.34.3", ControlPlane: strings.HasPrefix(name, "cp"), Goal: inplacev1.GoalUpgrade,
		},
		Status: inplacev1.MachineUpgradeStatus{Phase: phase, PhaseSince: ago(12 * time.Second), Step: "Restart"},
	}
	m.Labels = map[string]string{clusterv1.ClusterNameLabel: "prod"}
	m.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(running(), inplacev1.GroupVersion.WithKind("ClusterUpgrade"))}
	switch phase {
	case inplacev1.MachineUpgradeStaged:
		m.Spec.Goal = inplacev1.GoalStage
	case inplacev1.MachineUpgradeSucceeded:
		m.Status.Timings = []inplacev1.Timing{{Phase: inplacev1.MachineUpgradeUpgrading, Duration: &metav1.Duration{Duration: 31 * time.Second}}}
	case inplacev1.MachineUpgradeFailed:
		m.Status.NodeChanged, m.Status.RolledBack = true, true
		outcome.Stalled("Unhealthy", "The kubelet did not start.").SetConditions(m)
	}
	return m
}

// midHop puts the running upgrade's machines and hold in place, with one control-plane machine done and one in flight.
func (r *rig) midHop(upgrade *inplacev1.ClusterUpgrade) {
	held := prod()
	held.Labels = map[string]string{inplacev1.GuardLabel: "true"}
	held.Annotations = map[string]string{
		inplacev1.HoldStateAnnotation: "Paused", inplacev1.HoldPoolAnnotation: "KubeadmControlPlane/prod-cp", inplacev1.HoldVersionAnnotation: "v1.34.3",
	}
	r.put(held, upgrade, machine("cp-a", "Succeeded"), machine("cp-b", "Upgrading"), machine("worker", "Staged"))
}

func (r *rig) convert(o runtime.Object) object {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(o)
	r.Expect(err).NotTo(HaveOccurred())
	return &unstructured.Unstructured{Object: content}
}

func (r *rig) put(objects ...runtime.Object) { r.change("MODIFIED", false, objects) }

func (r *rig) remove(objects ...runtime.Object) { r.change("DELETED", false, objects) }

// putUnseen breaks every watch, and leaves only a list to show the change.
func (r *rig) putUnseen(objects ...runtime.Object) { r.change("MODIFIED", true, objects) }

func (r *rig) change(what string, unseen bool, objects []runtime.Object) {
	r.locked(func() {
		for _, o := range objects {
			r.record(what, r.convert(o))
		}
		if unseen {
			r.forgotten = len(r.changes)
		}
	})
}

func (r *rig) putSavedObjects() {
	text, err := os.ReadFile(savedObjects)
	r.Expect(err).NotTo(HaveOccurred())
	var list unstructured.UnstructuredList
	r.Expect(yaml.Unmarshal(text, &list)).To(Succeed())
	for i := range list.Items {
		r.put(&list.Items[i])
	}
}

func (r *rig) refuse(request string, with *apierrors.StatusError) {
	r.locked(func() { r.refusals[request] = with })
}

func forbidden(cause string) *apierrors.StatusError {
	return apierrors.NewForbidden(schema.GroupResource{}, "", fmt.Errorf("%s", cause))
}

// plans has the manager end every dry run with that status.
func (r *rig) plans(status inplacev1.ClusterUpgradeStatus) {
	if status.Phase == "" {
		status.Phase, status.FinishedAt = inplacev1.ClusterUpgradePlanned, ago(0)
	}
	r.locked(func() {
		r.manager = func(o object) {
			var u inplacev1.ClusterUpgrade
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &u); err == nil && u.Spec.DryRun {
				u.Status = status
				r.put(&u)
			}
		}
	})
}

func (r *rig) awaitWatches(n int) {
	r.t.Helper()
	r.Eventually(func() int {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		return r.watches
	}).Should(BeNumerically(">=", n))
}

// buffer can be read while it is written.
type buffer struct {
	mutex sync.Mutex
	text  strings.Builder
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.text.Write(p)
}

func (b *buffer) String() string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.text.String()
}

// invocation is a command that is running. Its output is both streams, with a mark before each write to standard error.
type invocation struct {
	r         *rig
	line      string
	output    buffer
	stdout    buffer
	interrupt context.CancelFunc
	exited    chan int
}

type marked struct{ io.Writer }

func (m marked) Write(p []byte) (int, error) {
	_, err := fmt.Fprintf(m.Writer, "! %s\n", strings.TrimSpace(string(p)))
	return len(p), err
}

// start takes a command line, which may end with " < " and a line of input.
func (r *rig) start(line string) *invocation {
	ctx, interrupt := context.WithCancel(r.t.Context())
	i := &invocation{r: r, line: line, interrupt: interrupt, exited: make(chan int, 1)}
	line, input, _ := strings.Cut(line, " < ")
	args := strings.Fields(line)
	if args[0] == "__complete" {
		args[len(args)-1] = strings.TrimSuffix(args[len(args)-1], "<TAB>")
	}
	args = append([]string{args[0], "--kubeconfig", r.kubeconfig}, args[1:]...)
	go func() {
		i.exited <- cli.Run(ctx, args, strings.NewReader(input), io.MultiWriter(&i.output, &i.stdout), marked{&i.output}, now, r.patience)
	}()
	return i
}

func (i *invocation) await(text string) {
	i.r.t.Helper()
	i.r.Eventually(i.output.String).Should(ContainSubstring(text))
}

// end adds the command, its output, its writes and its exit code to the transcript, and returns standard output.
func (i *invocation) end(exitCode int) string {
	r := i.r
	r.t.Helper()
	var code int
	r.Eventually(i.exited).Should(Receive(&code), i.output.String)
	output := strings.ReplaceAll(i.output.String(), " --kubeconfig "+r.kubeconfig, "")
	r.Expect(code).To(Equal(exitCode), "%s\n%s", i.line, output)
	r.Expect(strings.IndexFunc(output, func(c rune) bool { return c != '\n' && c != '\t' && !unicode.IsPrint(c) })).To(Equal(-1), "%q", output)

	fmt.Fprintf(&r.transcript, "$ %s\n%s", i.line, output)
	r.locked(func() {
		for _, write := range r.writes {
			fmt.Fprintf(&r.transcript, "# %s\n", write)
		}
		r.writes = nil
	})
	fmt.Fprintf(&r.transcript, "# exit %d\n\n", code)
	return i.stdout.String()
}

func (r *rig) run(exitCode int, lines ...string) (stdout string) {
	r.t.Helper()
	for _, line := range lines {
		stdout = r.start(line).end(exitCode)
	}
	return stdout
}

// golden compares the transcript with the test's file, after replacing what differs between runs.
func (r *rig) golden(replacements ...string) {
	r.t.Helper()
	got := strings.NewReplacer(replacements...).Replace(r.transcript.String())
	file := filepath.Join("testdata", strings.TrimPrefix(r.t.Name(), "Test")+".golden")
	if *update {
		r.Expect(os.WriteFile(file, []byte(got), 0o644)).To(Succeed())
	}
	want, err := os.ReadFile(file)
	r.Expect(err).NotTo(HaveOccurred())
	if diff := cmp.Diff(string(want), got); diff != "" {
		r.t.Errorf("%s differs (-want +got); -update writes it anew:\n%s", file, diff)
	}
}
