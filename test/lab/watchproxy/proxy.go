// Package watchproxy stands between a controller and its API server and makes that controller's cache late.
//
// A delay holds back the whole of a watch. Holding back one namespace would reorder the stream, and a client
// that reconnected would then resume from a resource version past the events that it has not yet seen.
package watchproxy

import (
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"sync"
	"time"
)

// Proxy passes every request on to an API server.
type Proxy struct {
	http.Handler

	mu      sync.Mutex
	delays  map[string]time.Duration
	changed chan struct{} // closed and replaced whenever delays changes
}

// New returns a Proxy for the API server at target. Clients bring their own credentials.
func New(target *url.URL, transport http.RoundTripper) *Proxy {
	p := &Proxy{delays: map[string]time.Duration{}, changed: make(chan struct{})}
	p.Handler = &httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport:     transport,
		FlushInterval: -1,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, err.Error(), http.StatusBadGateway)
		},
		ModifyResponse: func(response *http.Response) error {
			// Every watch is wrapped, since a delay may begin long after the watch did.
			if request := response.Request.URL; request.Query().Get("watch") == "true" {
				resource := path.Base(request.Path)
				response.Body = newLateBody(response.Body, func() (time.Duration, <-chan struct{}) { return p.delayOf(resource) })
			}
			return nil
		},
	}
	return p
}

// Delay makes every watch event of a resource, such as "machinesets", arrive late by delay. Reads and writes
// are not delayed. The returned function ends the delay and releases what is held back.
func (p *Proxy) Delay(resource string, delay time.Duration) (undo func()) {
	p.setDelay(resource, delay)
	return func() { p.setDelay(resource, 0) }
}

func (p *Proxy) setDelay(resource string, delay time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.delays[resource] = delay
	close(p.changed)
	p.changed = make(chan struct{})
}

func (p *Proxy) delayOf(resource string) (time.Duration, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.delays[resource], p.changed
}
