package bundle

import (
	"context"
	"encoding/json"
	"path"
	"time"

	"github.com/pkg/errors"
	"golang.org/x/sync/errgroup"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport/ssh"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

const (
	// defaultNodes is how many are read unless they are named.
	defaultNodes = 20
	nodesAtOnce  = 10
	nodeTimeout  = 2 * time.Minute
)

// gatherJournals reads nodes over SSH, with the credentials that the client may read. A pod would have to be created,
// and the manager's way of asking is a job, which changes the records that are to be saved.
func (b *Bundle) gatherJournals(ctx context.Context, c client.Client, found *collector, options Options) {
	ranked, machines := found.turns.ranked(), options.Machines
	if len(machines) == 0 {
		for _, t := range ranked[:min(len(ranked), defaultNodes)] {
			machines = append(machines, t.machine)
		}
	}
	if len(machines) == 0 {
		return
	}
	logins, err := loginsOf(ctx, c, found.cluster, ranked, options.Policy)
	if err != nil {
		b.note(Gap{}, errors.Wrap(err, "no node was read, so the MachineUpgrades have all that there is"))
		return
	}
	if len(options.Machines) == 0 && len(ranked) > defaultNodes {
		b.note(Gap{}, errors.Errorf("%d of %d nodes were read, first those in trouble or in flight. Name others with --machines", defaultNodes, len(ranked)))
	}

	var group errgroup.Group
	group.SetLimit(nodesAtOnce)
	bastions := ssh.NewPool()
	for _, name := range machines {
		group.Go(func() error {
			config, err := b.loginTo(ctx, c, logins, name)
			if config.Pool = bastions; err == nil {
				err = b.readNode(ctx, name, config)
			}
			if err != nil {
				b.note(Gap{Machine: name}, err)
			}
			return nil
		})
	}
	_ = group.Wait() // Every error is a gap.
}

// loginsOf takes the named policy, or else that of the most telling turn, or else the one that selects the Cluster.
func loginsOf(ctx context.Context, c client.Client, cluster *clusterv1.Cluster, ranked []turn, name string) (_ policy.Logins, err error) {
	if cluster == nil {
		return nil, errors.New("the Cluster could not be read")
	}
	var (
		resolver = &policy.Resolver{Client: c, Namespace: policy.DefaultNamespace}
		chosen   *policy.Policy
	)
	if name == "" && len(ranked) > 0 && ranked[0].policy != "" {
		chosen, err = resolver.Get(ctx, cluster, ranked[0].policy)
	} else {
		chosen, err = resolver.Choose(ctx, cluster, name)
	}
	if err != nil {
		return nil, err
	}
	logins, err := chosen.Logins(ctx)
	if err == nil && logins == nil {
		err = errors.New("the policy reaches nodes through pods. Name one with SSH access in --policy, or run `inplace-agent status` and `logs` on a node")
	}
	return logins, err
}

func (b *Bundle) loginTo(ctx context.Context, c client.Reader, logins policy.Logins, name string) (ssh.Config, error) {
	machine := &clusterv1.Machine{}
	if err := c.Get(ctx, client.ObjectKey{Namespace: b.Namespace, Name: name}, machine); err != nil {
		return ssh.Config{}, err
	}
	if machine.Spec.ClusterName != b.Cluster {
		return ssh.Config{}, errors.Errorf("it belongs to Cluster %s", machine.Spec.ClusterName)
	}
	return logins(machine)
}

// readNode keeps what it has got if the node fails half-way.
func (b *Bundle) readNode(ctx context.Context, machine string, config ssh.Config) error {
	ctx, cancel := context.WithTimeout(ctx, nodeTimeout)
	defer cancel()
	room, jobs := b.limits.node, 0
	err := ssh.ReadRecords(ctx, config, func(record ssh.Record) error {
		journal, log := safeJournal(record.Journal), []byte(mask(string(record.Log)))
		// A node is not trusted to end, even with empty records.
		if room -= max(len(journal)+len(log), 4<<10); room < 0 {
			return errFull
		}
		name := path.Join("nodes", machine, record.JobID)
		if err := b.add(name+".json", journal); err != nil {
			return err
		}
		jobs++
		return b.add(name+".log", log)
	})
	if jobs > 0 {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.Nodes = append(b.Nodes, machine)
	} else if err == nil {
		err = errors.New("the agent has no record on the node")
	}
	return err
}

// safeJournal keeps only the fields that a journal has.
func safeJournal(file []byte) []byte {
	var fields any
	journal, err := job.ParseJournal(file)
	if err == nil {
		file, err = json.Marshal(journal)
	}
	if err == nil {
		err = json.Unmarshal(file, &fields)
	}
	if err != nil {
		fields = map[string]any{"damaged": err.Error()}
	}
	file, _ = json.MarshalIndent(text(fields), "", "  ") // It came from JSON.
	return append(file, '\n')
}
