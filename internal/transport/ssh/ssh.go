// Package ssh gets jobs to a node over SSH, directly or through a bastion, as root or as a user with sudo.
package ssh

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	"github.com/pkg/errors"
	gossh "golang.org/x/crypto/ssh"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// Config says how to reach one node.
type Config struct {
	Host Host
	// Bastion forwards the connection, if it is set. Its key is never pinned, so it must be listed.
	Bastion *Host

	// SudoPassword is given to sudo if it asks. Root needs no sudo.
	SudoPassword string

	// Pin is given the key of a Host that has neither HostKeys nor KnownHosts, after the login and before
	// anything is delivered or run. An error from it ends the attempt.
	Pin func(context.Context, gossh.PublicKey) error

	Agents transport.Agents

	// Pool keeps connections between jobs. Without one, each call of Run has its own.
	Pool *Pool
}

// Host is an SSH server, how to log in to it, and how to recognise it.
type Host struct {
	// Address is host:port.
	Address string
	User    string

	// Signer is a key or a certificate, and is tried before the Password. Either may be left out.
	Signer   gossh.Signer
	Password string

	// HostKeys are keys by which the host may identify itself, and KnownHosts is a file in OpenSSH's format that
	// may list more. If either is given, a host that they do not vouch for is refused.
	HostKeys   []gossh.PublicKey
	KnownHosts []byte
}

func (h Host) String() string { return h.User + "@" + h.Address }

// New returns a Transport to one node. It makes no connection yet.
func New(config Config) transport.Transport {
	return node{Config: config, timeouts: defaultTimeouts}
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
	// reconnect holds the pause before each attempt to replace a lost connection.
	reconnect []time.Duration
}

var defaultTimeouts = timeouts{
	login: 30 * time.Second, peer: 45 * time.Second, command: 3 * time.Minute,
	reconnect: []time.Duration{0, time.Second, 2 * time.Second},
}

// Run works on a copy of the node, which remembers a pinned key for as long as the call lasts.
func (n node) Run(ctx context.Context, j job.Job, progress func(job.Journal)) (job.Journal, error) {
	journal, err := n.persist(ctx, j, progress)
	return journal, transport.Explain(ctx, err, n.Host.String())
}

// persist replaces a connection that is lost. A host that cannot be reached in the first place is reported at
// once, and a login that was refused is never repeated, since that locks accounts.
func (n *node) persist(ctx context.Context, j job.Job, progress func(job.Journal)) (job.Journal, error) {
	var (
		reported job.Journal
		loss     error
		pauses   = n.timeouts.reconnect
	)
	for {
		journal, err := n.attempt(ctx, j, func(journal job.Journal) {
			if !reflect.DeepEqual(journal, reported) {
				reported, pauses = journal, n.timeouts.reconnect
				if progress != nil {
					progress(journal)
				}
			}
		})
		switch {
		case errors.Is(err, errLost):
			loss = err
		case loss == nil || transport.ReasonOf(err) != transport.Unreachable:
			return journal, err
		default:
			err = errors.Wrapf(err, "%v; since then", loss)
		}
		if len(pauses) == 0 || ctx.Err() != nil {
			return job.Journal{}, err
		}
		select {
		case <-ctx.Done():
			return job.Journal{}, err
		case <-time.After(pauses[0]):
			pauses = pauses[1:]
		}
	}
}

func (n *node) attempt(ctx context.Context, j job.Job, progress func(job.Journal)) (job.Journal, error) {
	conn, release, err := n.connect(ctx)
	if err != nil {
		return job.Journal{}, err
	}
	defer release()
	// Nothing short of closing the connection frees a command from a host that has stopped answering.
	defer context.AfterFunc(ctx, conn.close)()

	sh := &shell{conn: conn, patience: n.timeouts.command, sudoPassword: n.SudoPassword}
	agent, err := sh.deliver(n.Agents)
	if err != nil {
		return job.Journal{}, err
	}
	return sh.submit(agent, j, progress)
}

// submit hands the job to the agent on its standard input, and follows the journal.
func (s *shell) submit(agent string, j job.Job, progress func(job.Journal)) (job.Journal, error) {
	input, err := json.Marshal(j)
	if err != nil {
		return job.Journal{}, err
	}
	var last job.Journal
	err = s.runAsRoot(command{agent, wire.SubmitCommand}, bytes.NewReader(input), func(payload []byte) error {
		journal, err := transport.ReadJournal(payload, j.ID)
		if err != nil {
			return err
		}
		last = journal
		progress(journal)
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

// errLost marks the end of a connection that had been working.
var errLost = errors.New("the connection was lost")

func lost(cause error) error {
	return failed(transport.Unreachable, fmt.Errorf("%w: %w", errLost, cause))
}
