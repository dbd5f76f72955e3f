package lab

import (
	"cmp"
	"context"
	stderrors "errors"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Snapshot records the Machines, MachineSets and Nodes of a cluster, in that order.
type Snapshot []Record

// Record is the identity and the version of one object.
type Record struct {
	Kind, Name string
	UID        types.UID
	// Version is what a Machine or a MachineSet declares, and what a Node's kubelet runs.
	Version  string
	Deleting bool
}

// Snapshot records the cluster as it is now.
func (c *Cluster) Snapshot(ctx context.Context) (Snapshot, error) {
	s, err := c.readState(ctx)
	if err != nil {
		return nil, err
	}
	nodes, err := c.readNodes(ctx)
	if err != nil {
		return nil, err
	}
	var snapshot Snapshot
	add := func(object client.Object, version string) {
		snapshot = append(snapshot, Record{
			Kind: groupVersionKind(object).Kind, Name: object.GetName(), UID: object.GetUID(),
			Version: version, Deleting: object.GetDeletionTimestamp() != nil,
		})
	}
	for _, machine := range s.machines.Items {
		add(&machine, machine.Spec.Version)
	}
	for _, set := range s.sets.Items {
		add(&set, set.Spec.Template.Spec.Version)
	}
	for _, node := range nodes {
		add(&node, node.Status.NodeInfo.KubeletVersion)
	}
	return snapshot, nil
}

// CheckNothingReplaced returns nil if the cluster has exactly the Machines, MachineSets and Nodes of before.
func (c *Cluster) CheckNothingReplaced(ctx context.Context, before Snapshot) error {
	after, err := c.Snapshot(ctx)
	if err != nil {
		return err
	}
	return before.CheckSame(after)
}

// CheckSame returns nil if no object was created or deleted between s and after.
func (s Snapshot) CheckSame(after Snapshot) error {
	var problems []error
	for _, r := range s.Lost(after) {
		problems = append(problems, errors.Errorf("%s/%s was deleted", r.Kind, r.Name))
	}
	for _, r := range after {
		if _, existed := s.find(r.UID); !existed {
			problems = append(problems, errors.Errorf("%s/%s was created", r.Kind, r.Name))
		}
	}
	return stderrors.Join(problems...)
}

// Lost returns the records of s whose objects are gone in after, or on their way.
func (s Snapshot) Lost(after Snapshot) Snapshot {
	return slices.DeleteFunc(slices.Clone(s), func(r Record) bool {
		now, exists := after.find(r.UID)
		return exists && !now.Deleting
	})
}

// OfKind returns the records of one kind, such as "Machine".
func (s Snapshot) OfKind(kind string) Snapshot {
	return slices.DeleteFunc(slices.Clone(s), func(r Record) bool { return r.Kind != kind })
}

func (s Snapshot) find(uid types.UID) (Record, bool) {
	if i := slices.IndexFunc(s, func(r Record) bool { return r.UID == uid }); i >= 0 {
		return s[i], true
	}
	return Record{}, false
}

// WriteComparison writes a table with a row for each object in s or after.
func (s Snapshot) WriteComparison(w io.Writer, after Snapshot) error {
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	row := func(was, is Record) {
		_, _ = fmt.Fprintf(table, "%s\t%s\t%.13s\t%.13s\t%s\t%s\n", cmp.Or(was.Kind, is.Kind), cmp.Or(was.Name, is.Name),
			cmp.Or(was.UID, "-"), cmp.Or(is.UID, "-"), cmp.Or(was.Version, "-"), cmp.Or(is.Version, "-"))
	}
	_, _ = fmt.Fprintln(table, "KIND\tNAME\tUID BEFORE\tUID AFTER\tBEFORE\tAFTER")
	for _, was := range s {
		is, _ := after.find(was.UID)
		row(was, is)
	}
	for _, is := range after {
		if was, existed := s.find(is.UID); !existed {
			row(was, is)
		}
	}
	return errors.WithStack(table.Flush())
}
