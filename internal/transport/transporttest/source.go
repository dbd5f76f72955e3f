package transporttest

import (
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega" //nolint:revive,staticcheck // These are tests, though not in a test file.

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// Source has no binaries, and keeps whoever asks waiting until it is released. So a Stage job runs for as long
// as a test needs, and then fails with job.VersionNotFound.
type Source struct {
	URL     string
	Release func()

	released chan struct{}
	mu       sync.Mutex
	requests []Request
}

// Request is what a Source has seen of one.
type Request struct {
	Password string
	// Abandoned means that the client did not wait for the answer.
	Abandoned bool
}

// NewSource starts a Source on a free port of host, until the test ends.
func NewSource(t *testing.T, host string) *Source {
	t.Helper()
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	s := &Source{URL: "http://" + listener.Addr().String(), released: make(chan struct{})}
	s.Release = sync.OnceFunc(func() { close(s.released) })

	server := &http.Server{Handler: http.HandlerFunc(s.serve), ReadHeaderTimeout: time.Minute}
	go server.Serve(listener) //nolint:errcheck // It serves until the test ends.
	t.Cleanup(func() { _ = server.Close() })
	return s
}

func (s *Source) serve(w http.ResponseWriter, r *http.Request) {
	_, password, _ := r.BasicAuth()
	s.mu.Lock()
	index := len(s.requests)
	s.requests = append(s.requests, Request{Password: password})
	s.mu.Unlock()

	select {
	case <-s.released:
		http.NotFound(w, r)
	case <-r.Context().Done():
		s.mu.Lock()
		defer s.mu.Unlock()
		s.requests[index].Abandoned = true
	}
}

// Requests returns those that have arrived.
func (s *Source) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Staging returns a Stage job with an ID of its own, for a version that no node has staged.
func (s *Source) Staging(nodeName string) job.Job {
	j := Inspection(nodeName)
	j.Kind, j.Version, j.Source = job.Stage, "v1.34.99", job.Source{URL: s.URL}
	return j
}

// AwaitHeld returns once a job waits for the source, and its follower has heard of it.
func (s *Source) AwaitHeld(t *testing.T, f *Follower) {
	t.Helper()
	NewWithT(t).Eventually(func(g Gomega) {
		select {
		case <-f.done:
			StopTrying("Run has returned").Attach("journal", f.final).Wrap(f.err).Now()
		default:
		}
		g.Expect(s.Requests()).NotTo(BeEmpty())
		g.Expect(f.Journals()).To(ContainElement(HaveField("Steps", Not(BeEmpty()))))
	}, patience).Should(Succeed())
}
