// Package bundle gathers what somebody else needs to understand a Cluster's upgrades, and no secret. It only reads.
//
// An object keeps the fields that are listed here as safe, and loses all others. Messages and logs cannot be treated
// that way, so text.go masks in them what looks like a secret.
package bundle

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/build"
)

// IndexKind is the kind of an Index, by which a reader tells it from the objects around it.
const IndexKind = "SupportBundle"

// Index says what a bundle is, and what it lacks.
type Index struct {
	metav1.TypeMeta `json:",inline"`

	Plugin    string      `json:"plugin"`
	SavedAt   metav1.Time `json:"savedAt"`
	Namespace string      `json:"namespace"`
	Cluster   string      `json:"cluster"`

	// Objects counts them, events included, and Nodes names the Machines whose journals were read.
	Objects int      `json:"objects"`
	Nodes   []string `json:"nodes"`
	Gaps    []Gap    `json:"gaps"`
}

// Gap is something that could not be saved, or not in full: the objects of a kind in a namespace, a Machine's
// journals or, with neither, those of several.
type Gap struct {
	Kind      string `json:"kind,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Machine   string `json:"machine,omitempty"`
	Cause     string `json:"cause"`
}

func (g Gap) String() string {
	switch {
	case g.Kind != "":
		return g.Kind + " in namespace " + g.Namespace + ": " + g.Cause
	case g.Machine != "":
		return "Journals of Machine/" + g.Machine + ": " + g.Cause
	default:
		return "Journals: " + g.Cause
	}
}

// Options say what to gather.
type Options struct {
	Namespace, Cluster string

	// Machines are those whose nodes are read. By default they are chosen by their MachineUpgrades.
	Machines []string
	// NoNodes reads no node, and so no Secret.
	NoNodes bool
	// Policy names the UpgradePolicy by whose SSH access nodes are read, instead of the upgrade's own.
	Policy string
}

// Bundle is gathered in memory, so that no file is there before it is whole.
type Bundle struct {
	Index

	limits limits

	// mu guards the Index, the files and their size, while nodes are read.
	mu    sync.Mutex
	files map[string][]byte
	size  int
}

// limits are in bytes, unpacked.
type limits struct {
	total, kind, node int
	// routine is the size of a kind's file from which on it takes only objects that show trouble.
	routine int
}

// defaultLimits keep a bundle below the 256 MiB that plan -f reads.
var defaultLimits = limits{total: 200 << 20, kind: 48 << 20, routine: 16 << 20, node: 4 << 20}

// ErrNoCluster is the error of Gather if the management cluster has answered, and has no such Cluster.
var ErrNoCluster = errors.New("there is no such Cluster")

// Gather reads all that it can, and notes the rest as gaps. The client needs no kind in its scheme but Secret,
// Machine and UpgradePolicy.
func Gather(ctx context.Context, c client.Client, options Options, now time.Time) (*Bundle, error) {
	return gather(ctx, c, options, now, defaultLimits)
}

func gather(ctx context.Context, c client.Client, options Options, now time.Time, limits limits) (*Bundle, error) {
	b := &Bundle{limits: limits, files: map[string][]byte{}, Index: Index{
		TypeMeta: metav1.TypeMeta{APIVersion: inplacev1.GroupVersion.String(), Kind: IndexKind},
		Plugin:   build.Version(), SavedAt: metav1.NewTime(now), Namespace: options.Namespace, Cluster: options.Cluster,
		Nodes: []string{}, Gaps: []Gap{},
	}}
	found, err := b.gatherObjects(ctx, c)
	if err != nil {
		return nil, err
	}
	if !options.NoNodes {
		b.gatherJournals(ctx, c, found, options)
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	slices.Sort(b.Nodes)
	slices.SortStableFunc(b.Gaps, func(a, b Gap) int { return cmp.Compare(a.Machine, b.Machine) })
	return b, nil
}

var errFull = errors.New("the rest is left out, since the bundle has no more room for it")

// add appends to a file.
func (b *Bundle) add(name string, content []byte) error {
	// perFile is the most that tar adds, with a long name.
	const perFile = 2 << 10
	b.mu.Lock()
	defer b.mu.Unlock()
	size := b.size + len(content)
	if _, found := b.files[name]; !found {
		size += perFile
	}
	if size > b.limits.total {
		return errFull
	}
	b.files[name], b.size = append(b.files[name], content...), size
	return nil
}

func (b *Bundle) note(gap Gap, cause error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	gap.Cause = mask(cause.Error())
	b.Gaps = append(b.Gaps, gap)
}
