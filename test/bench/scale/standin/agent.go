//go:build bench

package standin

import (
	"encoding/json"
	"io"
	"net"
	"runtime"
	"strings"
	"time"

	"github.com/pkg/errors"
	"golang.org/x/crypto/ssh"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// upgradeSteps are those of the real agent on a worker.
var upgradeSteps = []string{
	"CheckHost", "PrepareBinaries", "CheckSettings", "Preflight", "CheckLocalChanges", "Backup",
	"InstallKubeadm", "RunKubeadm", "InstallKubelet", "RestartKubelet", "Verify",
}

const firstChange = "InstallKubeadm"

// serveSSH plays a node that has the agent already, and takes any key.
func (s *Site) serveSSH(socket net.Conn, config *ssh.ServerConfig) {
	defer socket.Close()
	_, channels, requests, err := ssh.NewServerConn(socket, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offered := range channels {
		if channel, requests, err := offered.Accept(); err == nil {
			go s.serveSession(channel, requests)
		}
	}
}

// serveSession leaves it to the manager to report a session that breaks.
func (s *Site) serveSession(channel ssh.Channel, requests <-chan *ssh.Request) {
	defer channel.Close()
	for request := range requests {
		if _ = request.Reply(request.Type == "exec", nil); request.Type != "exec" {
			continue
		}
		var exit struct{ Status uint32 }
		if err := s.run(string(request.Payload), channel); err != nil {
			_, _ = io.WriteString(channel.Stderr(), err.Error())
			exit.Status = 1
		}
		_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(exit))
		return
	}
}

func (s *Site) run(command string, channel io.ReadWriter) error {
	input, err := io.ReadAll(channel)
	switch {
	case err != nil:
		return errors.WithStack(err)
	case strings.Contains(command, "uname"):
		return wire.WriteFrame(channel, []byte("0 Linux "+map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH]))
	case !strings.HasSuffix(command, "'"+wire.SubmitCommand+"'"):
		return wire.WriteFrame(channel, []byte("found"))
	}
	var j job.Job
	if err := json.Unmarshal(input, &j); err != nil {
		return errors.WithStack(err)
	}
	return s.runJob(j, func(journal job.Journal) error {
		text, _ := json.Marshal(journal) // It has only strings and times.
		return wire.WriteFrame(channel, text)
	})
}

// runJob reports each step as it begins. Only an upgrade takes time.
func (s *Site) runJob(j job.Job, report func(job.Journal) error) error {
	journal := job.Journal{Format: job.Format, JobID: j.ID, State: job.Running}
	steps, each := []string{"Observe"}, time.Duration(0)
	if j.Kind == job.Upgrade {
		steps, each = upgradeSteps, s.UpgradeTime/time.Duration(len(upgradeSteps))
	}
	for i, name := range steps {
		journal.Steps, journal.Log = append(journal.Steps, job.Step{Name: name, StartedAt: time.Now()}), append(journal.Log, "Running the step "+name)
		journal.Changed = journal.Changed || name == firstChange
		if err := report(journal); err != nil {
			return err
		}
		time.Sleep(each)
		journal.Steps[i].FinishedAt = time.Now()
	}
	if j.Kind == job.Upgrade {
		s.showUpgraded(j)
	}
	journal.State, journal.Facts = job.Succeeded, &job.Facts{Architecture: runtime.GOARCH, Versions: map[string]string{"kubelet": s.Node(j.NodeName).Status.NodeInfo.KubeletVersion}}
	return report(journal)
}
