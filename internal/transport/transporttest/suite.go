// Package transporttest is the one set of behaviours that every transport has, on pretend and on real nodes.
//
// Its jobs change nothing that runs. A job that takes time is a Stage job whose source does not answer yet.
package transporttest

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega" //nolint:revive,staticcheck // These are tests, though not in a test file.

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// Node is an idle worker at a version of 1.33 or 1.34, and a transport that reaches it.
type Node struct {
	Name      string
	Transport transport.Transport

	// SourceHost is an address of this process's that the node can reach.
	SourceHost string

	// Disconnect ends whatever follows a job on the node: the connection, or the pod.
	Disconnect func() error
	// Visible returns what someone can read who may not read secrets: command lines, pods and their logs.
	Visible func() (string, error)
}

// Run tests each behaviour as a subtest. A node may serve several, as long as they do not run in parallel.
func Run(t *testing.T, newNode func(*testing.T) Node) {
	t.Helper()
	for _, behaviour := range []struct {
		name string
		test func(*rig)
	}{
		{"a job reports what the node runs", reportsFacts},
		{"progress arrives while the job runs", reportsProgress},
		{"a failed job is a journal and no error", reportsFailure},
		{"the same ID runs once", runsAnIDOnce},
		{"a job outlives its follower", outlivesFollower},
		{"cancelling ends Run but not the job", outlivesCancellation},
		{"a busy node turns a job away without using up its ID", refusesWhenBusy},
		{"hostile strings stay text", keepsText},
		{"secrets stay out", keepsSecrets},
	} {
		t.Run(behaviour.name, func(t *testing.T) { behaviour.test(newRig(t, newNode(t))) })
	}
}

func reportsFacts(r *rig) {
	r.Expect(r.run(r.inspection())).To(And(
		HaveField("State", job.Succeeded), HaveField("Facts.Versions", HaveKeyWithValue("kubelet", HavePrefix("v1.")))))
}

func reportsProgress(r *rig) {
	f := r.hold(r.t.Context(), r.staging())
	r.Expect(f.Journals()).To(HaveEach(HaveField("State", job.Running)))

	r.source.Release()
	final, err := f.Wait()
	r.Expect(err).NotTo(HaveOccurred())
	journals := f.Journals()
	r.Expect(journals[len(journals)-1]).To(Equal(final))
	for i := 1; i < len(journals); i++ {
		r.Expect(len(journals[i].Steps)).To(BeNumerically(">=", len(journals[i-1].Steps)), "progress went backwards")
	}
}

func reportsFailure(r *rig) {
	r.source.Release()
	r.Expect(r.run(r.staging())).To(And(
		HaveField("State", job.Failed), HaveField("Failure.Reason", job.VersionNotFound),
		HaveField("Failure.Message", ContainSubstring(r.source.URL)), HaveField("Steps", Not(BeEmpty())), HaveField("Log", Not(BeEmpty()))))
}

func runsAnIDOnce(r *rig) {
	r.source.Release()
	j := r.staging()
	first, requests := r.run(j), len(r.source.Requests())
	r.Expect(requests).NotTo(BeZero())
	r.Expect(r.run(j)).To(Equal(first))
	r.Expect(r.source.Requests()).To(HaveLen(requests))
}

func outlivesFollower(r *rig) {
	j := r.staging()
	f := r.hold(r.t.Context(), j)
	r.Expect(r.Disconnect()).To(Succeed())
	r.source.Release()

	// A transport may reconnect by itself, or leave that to its caller.
	if _, err := f.Wait(); err != nil {
		r.Expect(reasonOf(err)).To(Equal(transport.Unreachable))
	}
	r.expectUndisturbed(j)
}

func outlivesCancellation(r *rig) {
	ctx, cancel := context.WithCancel(r.t.Context())
	defer cancel()
	j := r.staging()
	f := r.hold(ctx, j)
	cancel()
	_, err := f.Wait()
	r.Expect(err).To(MatchError(context.Canceled))
	r.Expect(reasonOf(err)).To(Equal(transport.Unreachable))

	r.source.Release()
	r.expectUndisturbed(j)
}

func refusesWhenBusy(r *rig) {
	first, second := r.staging(), r.inspection()
	f := r.hold(r.t.Context(), first)
	r.Expect(r.run(second)).To(And(HaveField("Failure.Reason", job.NodeBusy), HaveField("Failure.Message", ContainSubstring(first.ID))))

	r.source.Release()
	r.Expect(f.Wait()).To(HaveField("Failure.Reason", job.VersionNotFound))
	r.Expect(r.run(second)).To(HaveField("State", job.Succeeded))
}

func keepsText(r *rig) {
	const hostile = `'"; echo $(hostname) $(PATH) | cat > out & ` + "`id` %n --force"
	j := r.staging()
	j.Source.Credentials = job.Credentials{Username: "user", Password: hostile}
	r.source.Release()
	r.run(j)
	r.Expect(r.source.Requests()).To(HaveEach(HaveField("Password", hostile)))

	j = r.inspection()
	j.ID = hostile
	r.Expect(r.run(j)).To(And(HaveField("JobID", hostile), HaveField("Failure.Reason", job.InvalidJob)))
}

func keepsSecrets(r *rig) {
	password := rand.Text()
	j := r.staging()
	j.Source.Credentials = job.Credentials{Username: "user", Password: password}
	f := r.hold(r.t.Context(), j)
	r.Expect(r.source.Requests()).To(HaveEach(HaveField("Password", password)))
	visible, err := r.Visible()
	r.Expect(err).NotTo(HaveOccurred())
	r.Expect(visible).To(ContainSubstring("inplace-agent"), "the delivery is not among what is visible")

	r.source.Release()
	r.Expect(f.Wait()).To(HaveField("State", job.Failed))
	journals, err := json.Marshal(f.Journals())
	r.Expect(err).NotTo(HaveOccurred())
	for _, secret := range []string{password, base64.StdEncoding.EncodeToString([]byte("user:" + password))} {
		r.Expect(visible + string(journals)).NotTo(ContainSubstring(secret))
	}
}
