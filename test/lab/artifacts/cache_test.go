package artifacts

import (
	"io"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/mirror"
)

func TestAnEntryIsMadeOnceAndWhole(t *testing.T) {
	g := NewWithT(t)
	cache := &Cache{Dir: t.TempDir()}
	_, err := cache.ensure("entry", func(out, _ string) error {
		g.Expect(os.WriteFile(out, []byte("half"), 0o600)).To(Succeed())
		return errors.New("interrupted")
	})
	g.Expect(err).To(MatchError(ContainSubstring("interrupted")))

	var made atomic.Int32
	var labs sync.WaitGroup
	for range 8 {
		labs.Go(func() {
			if _, err := cache.ensure("entry", func(out, _ string) error {
				made.Add(1)
				return os.WriteFile(out, []byte("whole"), 0o600)
			}); err != nil {
				t.Error(err)
			}
		})
	}
	labs.Wait()
	g.Expect(made.Load()).To(BeEquivalentTo(1))
	g.Expect(os.ReadFile(filepath.Join(cache.Dir, "entry"))).To(BeEquivalentTo("whole"))
}

func TestADownloadIsVerified(t *testing.T) {
	g := NewWithT(t)
	dir := t.TempDir()
	original := filepath.Join(dir, "original")
	g.Expect(os.WriteFile(original, []byte("a binary"), 0o600)).To(Succeed())
	releases, err := mirror.Start("127.0.0.1", func(string, string) (io.ReadSeekCloser, error) { return os.Open(original) })
	g.Expect(err).NotTo(HaveOccurred())
	defer releases.Close()
	url := releases.URL + "/v1.34.3/bin/linux/" + runtime.GOARCH + "/kubeadm"

	g.Expect(download(t.Context(), url, filepath.Join(dir, "good"))).To(Succeed())
	g.Expect(os.ReadFile(filepath.Join(dir, "good"))).To(BeEquivalentTo("a binary"))
	releases.Corrupt("v1.34.3", "kubeadm")
	g.Expect(download(t.Context(), url, filepath.Join(dir, "corrupt"))).To(MatchError(ContainSubstring("checksum")))
	releases.Withhold("v1.34.3")
	g.Expect(download(t.Context(), url, filepath.Join(dir, "missing"))).To(MatchError(ContainSubstring("404")))
}
