package lab

import (
	"crypto/tls"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"

	"github.com/pkg/errors"
	"k8s.io/client-go/rest"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/watchproxy"
)

// Interceptor stands between the manager and the management cluster for one write. send passes the write on, and
// returns the status of the answer. Unless the Interceptor calls send and returns true, the manager gets no answer.
type Interceptor func(write *http.Request, send func() int) (answer bool)

// InterceptManagerWrites hands each of the manager's writes to intercept until undo is called. Writes come
// concurrently, and from every namespace.
func (l *Lab) InterceptManagerWrites(intercept Interceptor) (undo func()) {
	l.manager.proxy.intercept.Store(&intercept)
	return func() { l.manager.proxy.intercept.Store(nil) }
}

// ObserveManagerRequests shows each of the manager's requests to observe, before it is sent, until undo is called.
func (l *Lab) ObserveManagerRequests(observe func(*http.Request)) (undo func()) {
	l.manager.proxy.observe.Store(&observe)
	return func() { l.manager.proxy.observe.Store(nil) }
}

// managerProxy is how the manager reaches the API server.
type managerProxy struct {
	apiServer http.Handler
	intercept atomic.Pointer[Interceptor]
	observe   atomic.Pointer[func(*http.Request)]
}

// startManagerProxy returns the proxy and its URL.
func (l *Lab) startManagerProxy() (*managerProxy, string, error) {
	upstream := rest.AnonymousClientConfig(l.Config)
	upstream.DisableCompression = true // That is for the manager to ask for.
	transport, err := rest.TransportFor(upstream)
	if err != nil {
		return nil, "", errors.WithStack(err)
	}
	proxy := &managerProxy{apiServer: watchproxy.New(&url.URL{Scheme: "https", Host: l.address(apiServerPort)}, transport)}
	server := httptest.NewUnstartedServer(proxy)
	server.TLS, server.EnableHTTP2 = &tls.Config{Certificates: []tls.Certificate{l.management.cert}}, true
	server.StartTLS()
	return proxy, server.URL, nil
}

func (p *managerProxy) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if observe := p.observe.Load(); observe != nil {
		(*observe)(request)
	}
	intercept := p.intercept.Load()
	if intercept == nil || request.Method == http.MethodGet {
		p.apiServer.ServeHTTP(w, request)
		return
	}

	var reply *httptest.ResponseRecorder
	answer := (*intercept)(request, func() int {
		reply = httptest.NewRecorder()
		p.apiServer.ServeHTTP(reply, request)
		return reply.Code
	})
	if !answer || reply == nil {
		panic(http.ErrAbortHandler) // The server resets the stream.
	}
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = reply.Body.WriteTo(w) // The manager may be gone.
}
