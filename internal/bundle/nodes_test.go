//go:build linux

package bundle

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	gossh "golang.org/x/crypto/ssh"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport/ssh"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

// withNode gives the Machine w1 a pretend node on loopback, on which the real agent has run the job "inspect".
func (r *rig) withNode() *pretend.Machine {
	_, key, err := ed25519.GenerateKey(nil)
	signer := must(gossh.NewSignerFromKey(must(key, err)))
	node := must(pretend.Boot(pretend.Options{
		Dir: r.t.TempDir(), Name: "w1", Version: "v1.33.4", AuthorizedKey: signer.PublicKey(), Speed: 100,
		Cluster: pretend.NewMemoryCluster("apiVersion: kubeadm.k8s.io/v1beta4\nkubernetesVersion: v1.33.4"),
	}))
	r.t.Cleanup(node.Close)
	address := netip.MustParseAddrPort(must(node.Listen("127.0.0.1:0")))

	agents := r.t.TempDir()
	r.Expect(os.WriteFile(filepath.Join(agents, "inplace-agent"), []byte("agent"), 0o600)).To(Succeed())
	config := ssh.Config{Agents: transport.Agents(agents), Host: ssh.Host{Address: address.String(), User: "root", Signer: signer, HostKeys: []gossh.PublicKey{node.HostKey()}}}
	inspect := job.Job{Format: job.Format, ID: "inspect", Kind: job.Inspect, NodeName: "w1", Role: job.Worker, TimeoutSeconds: 600}
	r.Expect(ssh.New(config).Run(r.t.Context(), inspect, nil)).To(HaveField("State", job.Succeeded))

	set(r.first("UpgradePolicy"), "spec.access.ssh.port", int64(address.Port()))
	set(r.first("Secret"), "data.ssh-privatekey", base64.StdEncoding.EncodeToString(pem.EncodeToMemory(must(gossh.MarshalPrivateKey(key, "")))))
	set(r.first("Machine"), "status.addresses", []any{map[string]any{"type": "InternalIP", "address": address.Addr().String()}}).
		SetAnnotations(map[string]string{inplacev1.HostKeyAnnotation: string(gossh.MarshalAuthorizedKey(node.HostKey()))})
	r.options.NoNodes = false
	return node
}

func (r *rig) record(node *pretend.Machine, id string, sequence int, journal, log string) {
	directory := node.Path(wire.StateDir + "/jobs/" + id)
	r.Expect(os.MkdirAll(directory, 0o700)).To(Succeed())
	for name, content := range map[string]string{"sequence": fmt.Sprintln(sequence), "journal.json": journal, "log": log, "job.json": "canary-job"} {
		r.Expect(os.WriteFile(filepath.Join(directory, name), []byte(content), 0o600)).To(Succeed())
	}
}

func TestJournalsAreReadWithoutHooksAndSecrets(t *testing.T) {
	for _, user := range []string{"root", "ops"} {
		t.Run(user, func(t *testing.T) {
			r := newRig(t)
			node := r.withNode()
			set(r.first("UpgradePolicy"), "spec.access.ssh.user", user)
			r.record(node, "hook-quiesce-1", 2, `{"format": 1, "state": "Succeeded", "log": ["canary-output"]}`, "canary-output")
			r.record(node, "torn", 3, `{"format": 1, "log": ["canary-torn`, "")
			r.record(node, "flood", 4, `{"format": 1, "state": "Running", "log": ["password=canary"], "unknown": "canary"}`,
				"token="+strings.Repeat("canary", 50_000)+"\nthe end \x1b[2J --token canary\n")

			index, files := r.save()
			r.Expect(index.Gaps).To(BeEmpty())
			r.Expect(index.Nodes).To(Equal([]string{"w1"}))
			r.Expect(files["nodes/w1/inspect.json"]).To(And(ContainSubstring(`"state": "Succeeded"`), ContainSubstring(`"kubelet": "v1.33.4"`)))
			r.Expect(files["nodes/w1/inspect.log"]).To(ContainSubstring("Observe"))
			r.Expect(files["nodes/w1/torn.json"]).To(ContainSubstring("damaged"))
			r.Expect(files["nodes/w1/flood.log"]).To(Equal("the end \ufffd[2J --token ***\n"))
			r.Expect(slices.Collect(maps.Keys(files))).NotTo(ContainElement(ContainSubstring("hook-")))
		})
	}
}

func TestANodeGivesItsNewestRecordsAsFarAsThereIsRoom(t *testing.T) {
	r := newRig(t)
	node := r.withNode()
	for sequence := 2; sequence <= 12; sequence++ {
		r.record(node, fmt.Sprint("job-", sequence), sequence, "", strings.Repeat("line\n", 2000))
	}
	r.limits.node = 25_000
	index, files := r.save()
	r.Expect(gaps(index)).To(HaveExactElements(MatchRegexp("^Journals of Machine/w1: .*no more room")))
	r.Expect(files).To(And(HaveKey("nodes/w1/job-12.log"), HaveKey("nodes/w1/job-11.log"), Not(HaveKey("nodes/w1/job-10.log"))))
}

func TestANodeThatCannotBeReadIsAGap(t *testing.T) {
	for cause, spoil := range map[string]func(*rig, *pretend.Machine){
		"failed to connect":           func(_ *rig, node *pretend.Machine) { node.StopListening() },
		"the host presented":          func(_ *rig, node *pretend.Machine) { node.ChangeHostKey() },
		"no host key is known":        func(r *rig, _ *pretend.Machine) { r.first("Machine").SetAnnotations(nil) },
		"it belongs to Cluster other": func(r *rig, _ *pretend.Machine) { set(r.first("Machine"), "spec.clusterName", "other") },
		"through pods":                func(r *rig, _ *pretend.Machine) { set(r.first("UpgradePolicy"), "spec.access", map[string]any{}) },
		"UpgradePolicy/nobody":        func(r *rig, _ *pretend.Machine) { r.options.Policy = "nobody" },
		"not found":                   func(r *rig, _ *pretend.Machine) { r.options.Machines = []string{"nobody"} },
	} {
		t.Run(cause, func(t *testing.T) {
			r := newRig(t)
			node := r.withNode()
			spoil(r, node)
			index, files := r.save()
			r.Expect(gaps(index)).To(HaveExactElements(ContainSubstring(cause)))
			r.Expect(files).To(HaveKey("objects/MachineUpgrade.yaml"))
			r.Expect(node.Logins()).To(Equal(1), "that of the job")
		})
	}
}

func TestTheNodeInTroubleIsAmongThoseThatAreRead(t *testing.T) {
	r := newRig(t)
	r.withNode()
	for i := range 30 {
		name := fmt.Sprint("gone-", i)
		r.objects = append(r.objects, set(set(set(r.first("MachineUpgrade").DeepCopy(), "metadata.name", name), "spec.machineName", name), "status.phase", "Succeeded"))
	}
	index, _ := r.save()
	r.Expect(index.Nodes).To(Equal([]string{"w1"}))
	r.Expect(gaps(index)).To(And(HaveLen(defaultNodes), ContainElement(ContainSubstring("20 of 31 nodes"))))
}
