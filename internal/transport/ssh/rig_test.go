package ssh_test

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	gossh "golang.org/x/crypto/ssh"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport/ssh"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

// agentContent is large enough to need many packets. A pretend machine runs any file as the agent.
var agentContent = strings.Repeat("agent\n", 100_000)

// rig is a pretend worker that listens on loopback, and a configuration that reaches it.
type rig struct {
	*WithT
	*pretend.Machine
	t      *testing.T
	config ssh.Config
	mirror string
}

func newRig(t *testing.T, edits ...func(*pretend.Options)) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{WithT: NewWithT(t), t: t}
	r.SetDefaultEventuallyTimeout(time.Minute)

	_, key, err := ed25519.GenerateKey(nil)
	r.Expect(err).NotTo(HaveOccurred())
	r.config = ssh.Config{Host: ssh.Host{User: "root", Signer: r.signer(key)}, Agents: transport.Agents(t.TempDir())}
	r.Expect(os.WriteFile(r.localAgent(), []byte(agentContent), 0o600)).To(Succeed())

	r.Machine, r.config.Host.Address = r.boot("w1", edits...)
	r.config.Host.HostKeys = []gossh.PublicKey{r.HostKey()}

	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		name, isChecksum := strings.CutSuffix(path.Base(request.URL.Path), ".sha256")
		content := pretend.Binary(name, "v1.34.3")
		if isChecksum {
			content = fmt.Appendf(nil, "%x", sha256.Sum256(content))
		}
		_, _ = w.Write(content)
	}))
	t.Cleanup(mirror.Close)
	r.mirror = mirror.URL
	return r
}

func (r *rig) boot(name string, edits ...func(*pretend.Options)) (machine *pretend.Machine, address string) {
	options := pretend.Options{
		Dir: r.t.TempDir(), Name: name, Version: "v1.33.4", AuthorizedKey: r.config.Host.Signer.PublicKey(), Speed: 100,
		Cluster: pretend.NewMemoryCluster("apiVersion: kubeadm.k8s.io/v1beta4\nkubernetesVersion: v1.34.3"),
	}
	for _, edit := range edits {
		edit(&options)
	}
	machine, err := pretend.Boot(options)
	r.Expect(err).NotTo(HaveOccurred())
	r.t.Cleanup(machine.Close)
	address, err = machine.Listen("127.0.0.1:0")
	r.Expect(err).NotTo(HaveOccurred())
	return machine, address
}

func (r *rig) localAgent() string { return filepath.Join(string(r.config.Agents), "inplace-agent") }

func (r *rig) signer(key any) gossh.Signer {
	signer, err := gossh.NewSignerFromKey(key)
	r.Expect(err).NotTo(HaveOccurred())
	return signer
}

func (r *rig) job(kind job.Kind) job.Job {
	return job.Job{
		Format: job.Format, ID: strings.ToLower(string(kind)), Kind: kind, NodeName: "w1", Role: job.Worker,
		Version: "v1.34.3", TimeoutSeconds: 600, Source: job.Source{URL: r.mirror},
	}
}

func (r *rig) succeeds(j job.Job) {
	r.t.Helper()
	r.Expect(ssh.New(r.config).Run(r.t.Context(), j, nil)).To(HaveField("State", job.Succeeded))
}

func (r *rig) fails(reason transport.Reason, messages ...string) {
	r.t.Helper()
	_, err := ssh.New(r.config).Run(r.t.Context(), r.job(job.Inspect), nil)
	r.isError(err, reason, messages...)
}

func (r *rig) isError(err error, reason transport.Reason, messages ...string) {
	r.t.Helper()
	var failure *transport.Error
	r.Expect(errors.As(err, &failure)).To(BeTrue(), "got %v", err)
	r.Expect(failure.Reason).To(Equal(reason), failure.Error())
	r.Expect(failure.Error()).NotTo(ContainSubstring(secret))
	for _, message := range append(messages, r.config.Host.Address) {
		r.Expect(failure.Error()).To(ContainSubstring(message))
	}
}

// inMidUpgrade starts an upgrade and returns when it waits in kubeadm. The channel gets the error of Run.
func (r *rig) inMidUpgrade(ctx context.Context, via transport.Transport) (*pretend.Gate, <-chan error) {
	r.t.Helper()
	r.succeeds(r.job(job.Stage))
	gate, result := r.HoldKubeadm(), make(chan error, 1)
	go func() {
		_, err := via.Run(ctx, r.job(job.Upgrade), nil)
		result <- err
	}()
	r.Eventually(gate.Waiting).Should(BeTrue())
	return gate, result
}

func (r *rig) uploads() (count int) {
	for _, line := range r.Commands() {
		if strings.Contains(line, "mktemp") {
			count++
		}
	}
	return count
}
