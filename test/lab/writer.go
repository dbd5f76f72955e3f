package lab

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	writeInterval = 250 * time.Millisecond
	writeTimeout  = 5 * time.Second
	writerLabel   = "lab.example/writer"
)

// Writer is a client that keeps creating ConfigMaps in a workload cluster, through its balancer.
type Writer struct {
	cluster *Cluster
	id      string

	mu           sync.Mutex
	acknowledged []write
}

type write struct {
	name string
	uid  types.UID
	at   time.Time
}

// StartWriter writes until ctx ends.
func (c *Cluster) StartWriter(ctx context.Context) *Writer {
	w := &Writer{cluster: c, id: rand.String(5)}
	go func() {
		ticks := time.Tick(writeInterval)
		for n := 1; ctx.Err() == nil; n++ {
			w.write(ctx, fmt.Sprintf("write-%s-%d", w.id, n))
			<-ticks
		}
	}()
	return w
}

// write does not repeat what fails: nothing was promised of it.
func (w *Writer) write(ctx context.Context, name string) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name, Labels: map[string]string{writerLabel: w.id}}}
	if w.cluster.Workload.Create(ctx, object) != nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.acknowledged = append(w.acknowledged, write{name: name, uid: object.UID, at: time.Now()})
}

func (w *Writer) writes() []write {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.acknowledged)
}

// ReadBack waits until the cluster takes one more write, and returns nil if it has every one that it acknowledged.
func (w *Writer) ReadBack(ctx context.Context) error {
	before := len(w.writes())
	return w.cluster.lab.Eventually(ctx, func(ctx context.Context) error {
		writes := w.writes()
		if len(writes) == before {
			return errors.Errorf("Cluster %s takes no writes", w.cluster.Key(""))
		}
		stored := &corev1.ConfigMapList{}
		if err := w.cluster.Workload.List(ctx, stored, client.MatchingLabels{writerLabel: w.id}); err != nil {
			return errors.Wrap(err, "reading the writes back")
		}
		uids := map[string]types.UID{}
		for _, object := range stored.Items {
			uids[object.Name] = object.UID
		}
		total := len(writes)
		if lost := slices.DeleteFunc(writes, func(w write) bool { return uids[w.name] == w.uid }); len(lost) > 0 {
			return Final(errors.Errorf("%d of %d acknowledged writes are lost, the first from %s", len(lost), total, lost[0].at.Format(time.TimeOnly)))
		}
		return nil
	})
}

// Since returns how many writes were acknowledged after start, and the longest time that one was waited for.
func (w *Writer) Since(start time.Time) (count int, longestGap time.Duration) {
	for _, write := range w.writes() {
		if write.at.After(start) {
			count, longestGap, start = count+1, max(longestGap, write.at.Sub(start)), write.at
		}
	}
	return count, longestGap
}
