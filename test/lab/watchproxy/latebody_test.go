package watchproxy

import (
	"io"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
)

func TestABurstIsLateByOneDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		upstream, server := io.Pipe()
		body := newLateBody(upstream, func() (time.Duration, <-chan struct{}) { return 3 * time.Second, nil })
		defer body.Close()
		start := time.Now()
		go func() {
			defer server.Close()
			for _, event := range []string{"a", "b", "c"} {
				_, _ = io.WriteString(server, event)
			}
		}()
		g.Expect(io.ReadAll(body)).To(BeEquivalentTo("abc"))
		g.Expect(time.Since(start)).To(Equal(3 * time.Second))
	})
}
