package workload

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllertest"
)

// apiServer serves one watch at a time, and stands in for the ClusterCache that leads to it.
type apiServer struct {
	clustercache.ClusterCache

	mu       sync.Mutex
	away     bool
	watching []*http.Request
	events   *io.PipeWriter
}

func (a *apiServer) GetRESTConfig(context.Context, client.ObjectKey) (*rest.Config, error) {
	return &rest.Config{Host: "workload.invalid", Transport: a}, nil
}

func (a *apiServer) GetUncachedClient(context.Context, client.ObjectKey) (client.Client, error) {
	return struct{ client.Client }{}, nil
}

func (a *apiServer) RoundTrip(request *http.Request) (*http.Response, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.away {
		return nil, syscall.ECONNREFUSED
	}
	body := io.NopCloser(strings.NewReader(`{"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadataList", "metadata": {"resourceVersion": "7"}}`))
	if request.URL.Query().Has("watch") {
		reader, writer := io.Pipe()
		context.AfterFunc(request.Context(), func() { _ = writer.Close() })
		body, a.events, a.watching = reader, writer, append(a.watching, request)
	}
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: body}, nil
}

func (a *apiServer) setAway(away bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.away = away
	_ = a.events.Close()
}

func TestAWatchWakesAtEachChangeAndAsSoonAsTheClusterIsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, server, key := NewWithT(t), &apiServer{}, client.ObjectKey{Name: "upgrade"}
		queue := &controllertest.Queue{TypedInterface: workqueue.NewTyped[ctrl.Request]()}
		woken := func() bool {
			if synctest.Wait(); queue.Len() == 0 {
				return false
			}
			request, _ := queue.Get()
			queue.Done(request)
			return request.NamespacedName == key
		}
		watcher := NewConnector(nil, server).NewWatcher()
		g.Expect(watcher.Start(t.Context(), queue)).To(Succeed())

		watcher.Watch(key, &clusterv1.Cluster{}, PodsOn("w1"))
		g.Expect(woken()).To(BeTrue(), "for what has changed before the watch")
		watcher.Watch(key, &clusterv1.Cluster{}, PodsOn("w1"))
		g.Expect(woken()).To(BeFalse(), "by asking for the same again")
		g.Expect(server.watching).To(HaveLen(1))
		g.Expect(server.watching[0].URL.String()).To(ContainSubstring("/api/v1/pods?fieldSelector=spec.nodeName%3Dw1&resourceVersion=7"))

		g.Expect(io.WriteString(server.events, `{"type": "DELETED", "object": {"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata"}}`)).Error().NotTo(HaveOccurred())
		g.Expect(woken()).To(BeTrue(), "by a change")

		// The time is that of package synctest.
		server.setAway(true)
		time.Sleep(20 * time.Second)
		g.Expect(woken()).To(BeFalse(), "during an outage")
		server.setAway(false)
		time.Sleep(2 * time.Second)
		g.Expect(woken()).To(BeTrue(), "after it")

		watcher.Forget(key)
		time.Sleep(time.Hour)
		g.Expect(woken()).To(BeFalse(), "once forgotten")
		g.Expect(server.watching).To(HaveLen(2))
		g.Expect(server.watching[1].Context().Err()).To(HaveOccurred())
	})
}
