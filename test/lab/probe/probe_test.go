package probe

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
)

func TestRetry(t *testing.T) {
	for name, test := range map[string]struct {
		retry           bool
		answers         []int
		failed, retried int
	}{
		"a success is not repeated":      {retry: true, answers: []int{200}},
		"one error is forgiven":          {retry: true, answers: []int{503, 200}, retried: 1},
		"two are not":                    {retry: true, answers: []int{429, 500}, failed: 1},
		"401 fails at once":              {retry: true, answers: []int{401}, failed: 1},
		"403 fails at once":              {retry: true, answers: []int{403}, failed: 1},
		"without a retry an error fails": {answers: []int{503}, failed: 1},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			var tries atomic.Int32
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(test.answers[min(int(tries.Add(1)), len(test.answers))-1])
			}))
			defer server.Close()
			request := Request{Retry: test.retry, Send: func(ctx context.Context) error {
				return Do(ctx, server.Client(), http.MethodGet, server.URL, http.Header{}, "")
			}}
			record := Record{request.sample(t.Context())}
			g.Expect(tries.Load()).To(BeEquivalentTo(len(test.answers)))
			g.Expect(record.Failed()).To(HaveLen(test.failed))
			g.Expect(record.Retried()).To(HaveLen(test.retried))
		})
	}
}

func TestHangNeitherSlowsTheProbeNorEscapesItsStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, start := NewWithT(t), time.Now()
		p := Start(t.Context(), Request{Send: func(ctx context.Context) error {
			time.Sleep(3 * time.Second)
			return ctx.Err()
		}})
		time.Sleep(950 * time.Millisecond) // The bubble's clock is not the real one.
		record := p.Stop()
		g.Expect(record).To(HaveLen(5))
		g.Expect(record.Failed()).To(BeEmpty())
		g.Expect(record.Outages()).To(Equal(Spans{{Start: start, End: start.Add(3800 * time.Millisecond)}}))
	})
}
