package ssh_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport/ssh"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

func TestProgressArrivesWhileTheJobRuns(t *testing.T) {
	r := newRig(t)
	r.succeeds(r.job(job.Stage))
	gate := r.HoldKubeadm()
	r.Expect(ssh.New(r.config).Run(t.Context(), r.job(job.Upgrade), func(journal job.Journal) {
		if n := len(journal.Steps); n > 0 && journal.Steps[n-1].Name == "RunKubeadm" {
			gate.Release()
		}
	})).To(HaveField("Facts.Versions", HaveEach("v1.34.3")))
}

func TestFailedJobIsNoError(t *testing.T) {
	r := newRig(t)
	r.Expect(ssh.New(r.config).Run(t.Context(), r.job(job.Upgrade), nil)).To(HaveField("Failure.Message", ContainSubstring("not staged")))
}

func TestAgentIsUploadedOnceAndAgainIfDamaged(t *testing.T) {
	r := newRig(t)
	r.succeeds(r.job(job.Inspect))
	r.succeeds(r.job(job.Stage))
	r.Expect(r.uploads()).To(Equal(1))
	r.Expect(os.Stat(r.Path(wire.StateDir))).To(HaveField("Mode()", fs.ModeDir|0o700))
	r.Expect(r.Exec(t.Context(), []string{"inplace-agent", "status"}, nil, nil, nil)).To(BeZero())

	delivered := fmt.Sprintf("%s/%x", wire.AgentsDir, sha256.Sum256([]byte(agentContent)))
	r.Expect(r.WriteFile(delivered, []byte("cut short"))).To(Succeed())
	r.succeeds(r.job(job.Inspect))
	r.Expect(r.ReadFile(delivered)).To(HaveLen(len(agentContent)))
}

func TestAgentThatArrivesDamagedIsNeitherKeptNorRun(t *testing.T) {
	r := newRig(t)
	r.OnCommand(func(line string) {
		// The transport has taken the checksum by now, and has yet to send the file.
		if strings.Contains(line, "missing") {
			_ = os.Truncate(r.localAgent(), 100)
		}
	})
	r.fails(transport.DeliveryFailed, "arrived with the checksum")
	r.Expect(os.ReadDir(r.Path(wire.AgentsDir))).To(BeEmpty())
	r.Expect(r.Commands()).NotTo(ContainElement(ContainSubstring(wire.SubmitCommand)))
}

func TestMissingAgentIsNamed(t *testing.T) {
	r := newRig(t)
	r.Expect(os.Remove(r.localAgent())).To(Succeed())
	r.fails(transport.DeliveryFailed, "put inplace-agent-linux-")
}

func TestNoisyShellDoesNoHarm(t *testing.T) {
	r := newRig(t)
	r.SetLoginNoise("Welcome!\n" + strings.Repeat("x", 2*wire.MaxBytes) + "\n{\"format\": 1, \"state\": \"Failed\"}\n\x1b[0mno newline")
	r.succeeds(r.job(job.Stage))
}

func TestOversizedAnswerIsRefused(t *testing.T) {
	r := newRig(t)
	r.SetLoginNoise(wire.Marker + strings.Repeat("x", wire.MaxBytes))
	r.fails(transport.DeliveryFailed, "longer than")
}

func TestHostileStringsStayText(t *testing.T) {
	const hostile = `/patches/'"; echo $(hostname) | cat > out & ` + "`id` %n --force"
	r := newRig(t)
	r.Expect(r.WriteFile(hostile+"/etcd.yaml", nil)).To(Succeed())
	for _, kind := range []job.Kind{job.Stage, job.Upgrade} {
		j := r.job(kind)
		j.Kubeadm.PatchesDirectory = hostile
		r.succeeds(j)
	}
	r.Expect(r.KubeadmUpgrades()).To(ConsistOf(HaveSuffix("--patches=" + hostile)))

	j := r.job(job.Inspect)
	j.ID = hostile
	r.Expect(ssh.New(r.config).Run(t.Context(), j, nil)).To(HaveField("Failure.Reason", job.InvalidJob))
	r.Expect(r.Commands()).NotTo(ContainElement(ContainSubstring("hostname")))
}

func TestJobOutlivesALostConnection(t *testing.T) {
	r := newRig(t)
	gate, result := r.inMidUpgrade(t.Context(), ssh.New(r.config))
	r.StopListening()
	r.isError(<-result, transport.Unreachable, "the connection was lost")

	gate.Release()
	r.Eventually(r.Running).Should(HaveEach("v1.34.3"))
	r.Expect(r.ResumeListening()).To(Succeed())
	r.succeeds(r.job(job.Upgrade))
	r.Expect(r.KubeadmUpgrades()).To(HaveLen(1))
}

func TestCancellingEndsRunButNotTheJob(t *testing.T) {
	r := newRig(t)
	ctx, cancel := context.WithCancel(t.Context())
	gate, result := r.inMidUpgrade(ctx, ssh.New(r.config))
	cancel()
	r.Eventually(result).WithTimeout(10 * time.Second).Should(Receive(MatchError(context.Canceled)))
	r.Expect(gate.Waiting()).To(BeTrue())
}

func TestDeadPeerIsNoticed(t *testing.T) {
	r := newRig(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.Expect(err).NotTo(HaveOccurred())
	defer listener.Close()
	var cut atomic.Bool
	go relay(listener, r.config.Host.Address, &cut)
	relayed := r.config
	relayed.Host.Address = listener.Addr().String()

	_, result := r.inMidUpgrade(t.Context(), ssh.NewImpatient(relayed, 3*time.Second))
	cut.Store(true)
	r.config = relayed
	r.isError(<-result, transport.Unreachable)
}

func TestHungCommandOnALivingHostIsNoticed(t *testing.T) {
	r := newRig(t)
	r.Intercept(func(pretend.Operation) error {
		<-t.Context().Done()
		return nil
	})
	_, err := ssh.NewImpatient(r.config, 2*time.Second).Run(t.Context(), r.job(job.Inspect), nil)
	r.isError(err, transport.DeliveryFailed, "made no progress")
}

// relay forwards one connection. Once cut, it loses what the host sends without closing anything, as a broken
// link does.
func relay(listener net.Listener, address string, cut *atomic.Bool) {
	client, err := listener.Accept()
	if err != nil {
		return
	}
	defer client.Close()
	host, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer host.Close()
	go func() { _, _ = io.Copy(lossyWriter{client, cut}, host) }()
	_, _ = io.Copy(host, client)
}

type lossyWriter struct {
	io.Writer
	cut *atomic.Bool
}

func (w lossyWriter) Write(p []byte) (int, error) {
	if w.cut.Load() {
		return len(p), nil
	}
	return w.Writer.Write(p)
}
