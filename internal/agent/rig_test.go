package agent_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

const (
	oldVersion = "v1.33.4"
	newVersion = "v1.34.3"
	agentPath  = wire.AgentsDir + "/current"
)

// rig is a pretend node with a cluster and a mirror of its own.
type rig struct {
	*WithT
	*pretend.Machine
	t       *testing.T
	role    job.Role
	cluster *pretend.MemoryCluster
	mirror  *mirror
	target  string
	method  job.Method
	ignored []string
	jobs    int
}

func newRig(t *testing.T, role job.Role) *rig {
	t.Helper()
	return newRigAt(t, role, oldVersion, newVersion, "")
}

// newRigAt adds config to the ClusterConfiguration. A worker's control plane is at the target already.
func newRigAt(t *testing.T, role job.Role, from, to, config string, edits ...func(*pretend.Options)) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{WithT: NewWithT(t), t: t, role: role, target: to, mirror: newMirror(t), cluster: &pretend.MemoryCluster{}}
	r.SetDefaultEventuallyTimeout(time.Minute)
	if role == job.Worker {
		r.configure(to, config)
	} else {
		r.configure(from, config)
	}

	options := pretend.Options{
		Dir: t.TempDir(), Name: "node1", ControlPlane: role == job.ControlPlane, Version: from, Cluster: r.cluster, Speed: 1000,
	}
	for _, edit := range edits {
		edit(&options)
	}
	var err error
	r.Machine, err = pretend.Boot(options)
	r.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(r.Close)
	r.write(agentPath, "agent")
	r.Expect(os.Chmod(r.Path(agentPath), 0o700)).To(Succeed())
	return r
}

func (r *rig) configure(version, config string) {
	api := "v1beta4"
	if strings.HasPrefix(version, "v1.30.") {
		api = "v1beta3"
	}
	text := fmt.Sprintf("apiVersion: kubeadm.k8s.io/%s\nkind: ClusterConfiguration\nkubernetesVersion: %s\n%s", api, version, config)
	r.Expect(r.cluster.SetConfigMap(r.t.Context(), "kubeadm-config", map[string]string{"ClusterConfiguration": text})).To(Succeed())
}

func (r *rig) write(name, content string) { r.Expect(r.WriteFile(name, []byte(content))).To(Succeed()) }
func (r *rig) remove(name string)         { r.Expect(os.RemoveAll(r.Path(name))).To(Succeed()) }

func (r *rig) list(dir string) []string {
	entries, _ := os.ReadDir(r.Path(dir))
	names := []string{}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// job returns a job with a new ID.
func (r *rig) job(kind job.Kind) job.Job {
	r.jobs++
	return job.Job{
		Format: job.Format, ID: fmt.Sprintf("%s-%d", strings.ToLower(string(kind)), r.jobs), Kind: kind,
		NodeName: "node1", Role: r.role, Version: r.target, TimeoutSeconds: 200, Method: r.method, IgnoreChecks: r.ignored,
		Source: job.Source{URL: r.mirror.URL}, Kubeadm: job.Kubeadm{Apply: r.role == job.ControlPlane},
	}
}

// staged stages the target and returns the job that upgrades to it.
func (r *rig) staged() job.Job {
	r.t.Helper()
	r.succeeds(r.job(job.Stage))
	return r.job(job.Upgrade)
}

// submit returns the last journal that the agent reports, and what it complains of.
func (r *rig) submit(j any) (last job.Journal, complaint string) {
	input, _ := json.Marshal(j)
	var stderr bytes.Buffer
	r.Exec(r.t.Context(), []string{agentPath, wire.SubmitCommand}, bytes.NewReader(input), &wire.Decoder{Frame: func(payload []byte) (err error) {
		last, err = job.ParseJournal(payload)
		return err
	}}, &stderr)
	return last, stderr.String()
}

func (r *rig) succeeds(j job.Job) job.Journal {
	r.t.Helper()
	journal, complaint := r.submit(j)
	r.Expect(journal.State).To(Equal(job.Succeeded), "%s%s", complaint, strings.Join(journal.Log, "\n"))
	return journal
}

func (r *rig) fails(j any, reason job.Reason, message string) job.Journal {
	r.t.Helper()
	journal, complaint := r.submit(j)
	r.Expect(journal.State).To(Equal(job.Failed), complaint)
	r.Expect(journal.Failure.Message).To(ContainSubstring(message))
	r.Expect(journal.Failure.Reason).To(Equal(reason), journal.Failure.Message)
	return journal
}

// failsHarmlessly also expects that nothing has changed, and that the journal says so.
func (r *rig) failsHarmlessly(j any, reason job.Reason, message string) {
	r.t.Helper()
	r.Expect(r.fails(j, reason, message).Changed).To(BeFalse())
	r.Expect(r.Changed()).To(BeFalse())
	r.Expect(r.list("/usr/bin")).NotTo(ContainElement(HavePrefix(".")))
}

// journal reads a job's journal from the disk, as nobody follows it.
func (r *rig) journal(id string) (job.Journal, error) {
	data, err := r.ReadFile(wire.StateDir + "/jobs/" + id + "/journal.json")
	if err != nil {
		return job.Journal{}, err
	}
	return job.ParseJournal(data)
}

func (r *rig) isUpgraded() {
	r.t.Helper()
	r.Expect(r.Installed()).To(And(HaveLen(3), HaveEach(r.target)))
	r.Expect(r.Running()).To(HaveEach(r.target))
}

// mirror serves any version, unless a test answers first.
type mirror struct {
	*httptest.Server

	mu       sync.Mutex
	requests map[string]int
	answers  map[string][]http.HandlerFunc
}

func newMirror(t *testing.T) *mirror {
	m := &mirror{requests: map[string]int{}, answers: map[string][]http.HandlerFunc{}}
	m.Server = httptest.NewServer(m)
	t.Cleanup(m.Close)
	return m
}

// answer takes over the next so many requests for a file.
func (m *mirror) answer(file string, times int, handler http.HandlerFunc) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for range times {
		m.answers[file] = append(m.answers[file], handler)
	}
}

func (m *mirror) count(file string) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.requests[file]
}

func (m *mirror) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	file := path.Base(request.URL.Path)
	name, isChecksum := strings.CutSuffix(file, ".sha256")
	content := pretend.Binary(name, strings.Split(request.URL.Path, "/")[1])
	if isChecksum {
		content = fmt.Appendf(nil, "%x  %s\n", sha256.Sum256(content), name)
	}
	handler := text(string(content))

	m.mu.Lock()
	m.requests[file]++
	if queue := m.answers[file]; len(queue) > 0 {
		handler, m.answers[file] = queue[0], queue[1:]
	}
	m.mu.Unlock()
	handler(w, request)
}

func text(content string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, content) }
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}
