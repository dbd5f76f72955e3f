// Package ssh gets jobs to a node over SSH, as root or as a user with passwordless sudo.
package ssh

import (
	"bytes"
	"context"
	"encoding/json"
	"time"

	"github.com/pkg/errors"
	gossh "golang.org/x/crypto/ssh"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// Config says how to reach one node.
type Config struct {
	// Address is host:port.
	Address string
	User    string
	Signer  gossh.Signer

	// HostKeys are the keys by which the host may identify itself.
	HostKeys []gossh.PublicKey
	// Pin is given the host's key when HostKeys is empty, after the login and before anything is delivered or
	// run. An error from it ends the attempt.
	Pin func(context.Context, gossh.PublicKey) error

	Agents transport.Agents
}

// New returns a Transport that opens a connection for each call of Run.
func New(config Config) transport.Transport {
	return &node{Config: config, timeouts: defaultTimeouts}
}

type node struct {
	Config
	timeouts timeouts
}

type timeouts struct {
	// login bounds connecting and authenticating.
	login time.Duration
	// peer is how long the host may leave keep-alives unanswered.
	peer time.Duration
	// command is how long a command may neither read nor write, on a host that is otherwise alive.
	command time.Duration
}

var defaultTimeouts = timeouts{login: 30 * time.Second, peer: 45 * time.Second, command: 3 * time.Minute}

func (n *node) Run(ctx context.Context, j job.Job, progress func(job.Journal)) (job.Journal, error) {
	journal, err := n.run(ctx, j, progress)
	if err == nil {
		return journal, nil
	}
	result := &transport.Error{Reason: transport.DeliveryFailed}
	if classified := (*transport.Error)(nil); errors.As(err, &classified) {
		result.Reason = classified.Reason
	}
	if ctx.Err() != nil {
		result.Reason, err = transport.Unreachable, ctx.Err()
	}
	result.Err = errors.Wrapf(err, "%s@%s", n.User, n.Address)
	return job.Journal{}, result
}

func (n *node) run(ctx context.Context, j job.Job, progress func(job.Journal)) (job.Journal, error) {
	conn, err := n.connect(ctx)
	if err != nil {
		return job.Journal{}, err
	}
	defer conn.close()

	agent, err := conn.deliver(n.Agents)
	if err != nil {
		return job.Journal{}, err
	}
	return conn.submit(agent, j, progress)
}

// submit hands the job to the agent on its standard input, and follows the journal.
func (c *connection) submit(agent string, j job.Job, progress func(job.Journal)) (job.Journal, error) {
	input, err := json.Marshal(j)
	if err != nil {
		return job.Journal{}, err
	}
	var last job.Journal
	err = c.run(c.asRoot(agent, wire.SubmitCommand), bytes.NewReader(input), func(payload []byte) error {
		journal, err := job.ParseJournal(payload)
		if err != nil {
			return err
		}
		// A job that the agent could not read is refused without an ID.
		if journal.JobID != j.ID && (journal.JobID != "" || journal.State != job.Failed) {
			return errors.Errorf("the agent answered for job %q", journal.JobID)
		}
		last = journal
		if progress != nil {
			progress(journal)
		}
		return nil
	})
	// A final journal stands, whatever became of the connection afterwards.
	if last.State == job.Succeeded || last.State == job.Failed {
		return last, nil
	}
	if err == nil {
		err = errors.New("the agent stopped reporting")
	}
	return job.Journal{}, errors.Wrapf(err, "failed to follow job %s", j.ID)
}

func failed(reason transport.Reason, err error) error {
	return &transport.Error{Reason: reason, Err: err}
}
