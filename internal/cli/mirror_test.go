package cli_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/mirror"
)

// newSource serves every version but v1.99. The newest patch of each minor is 7, and its kubeadm names one image.
func newSource(t *testing.T) string {
	const binary = "#!/bin/sh\necho \"${5#*=}/kube-proxy:${4#*=}\"\n"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch minor, isList := strings.CutPrefix(strings.TrimSuffix(r.URL.Path, ".txt"), "/stable-"); {
		case strings.Contains(r.URL.Path, "1.99"):
			http.NotFound(w, r)
		case isList:
			fmt.Fprintf(w, "v%s.7\n", minor)
		case strings.HasSuffix(r.URL.Path, ".sha256"):
			fmt.Fprintf(w, "%x", sha256.Sum256([]byte(binary)))
		default:
			fmt.Fprint(w, binary)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// These do not run beside others, since a file cannot be executed while a forked child holds it open for writing.
func TestMirror(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("kubeadm is asked for its images only on Linux")
	}
	r, source, dir := newSerialRig(t), newSource(t), t.TempDir()
	command := "mirror --source " + source + " --dir " + dir + " "
	r.run(0, command+"--from v1.32.3 --to v1.34.3 --arch amd64,arm64", command+"--from 1.34 --to 1.34.3 -o json --image-repository registry.example")
	r.Expect(filepath.Join(dir, "v1.33.7/bin/linux/arm64/kubelet")).To(BeARegularFile())
	r.run(1, command+"--from v1.98.0 --to v1.99.0")
	r.run(2,
		command+"--to v1.34.3", command+"prod --from v1.33.4 --to v1.34.3", command+"--from old --to v1.34.3", command+"--from v1.35.0 --to v1.34.3",
		command+"--from v1.33.4 --to v1.34.3 --arch s390x", "mirror --source "+source+" --from v1.33.4 --to v1.34.3")
	r.golden(source, "SOURCE", dir, "DIR")
}

func TestMirrorFollowsAClustersPlan(t *testing.T) {
	r := newSerialRig(t)
	r.putSavedObjects()
	versions := func(args string) (all []string) {
		var result mirror.Result
		r.Expect(json.Unmarshal([]byte(r.run(0, "mirror -o json --source "+newSource(t)+" --dir "+t.TempDir()+" "+args)), &result)).To(Succeed())
		for _, release := range result.Releases {
			all = append(all, release.Version)
		}
		return all
	}
	r.Expect(versions("edge -n edge-sites --to 1.33")).To(HaveExactElements("v1.31.4", "v1.32.3", "v1.33.4"), "the stops are the catalog's")

	saved, err := os.ReadFile(savedObjects)
	r.Expect(err).NotTo(HaveOccurred())
	withoutCatalog := strings.ReplaceAll(string(saved), "ReleaseCatalog", "Unrelated")
	r.Expect(versions("-f - --to 1.33 --via v1.32.1 < "+withoutCatalog)).To(HaveExactElements("v1.31.7", "v1.32.1", "v1.33.7"), "the source has the rest")
	r.Expect(versions("-f - --to v1.31.4 < "+strings.ReplaceAll(withoutCatalog, "v1.28.9", "v1.27.9"))).
		To(HaveExactElements("v1.30.3", "v1.31.4"), "a worker at the skew limit first needs the control plane's own version")
}

func TestMirrorDoesNotPassOverPinnedChecksums(t *testing.T) {
	r, dir := newSerialRig(t), t.TempDir()
	r.putSavedObjects()
	command := "mirror --to v1.31.4 --source " + newSource(t) + " --dir " + dir
	says := func(exitCode int, args string) string {
		r.transcript.Reset()
		r.run(exitCode, command+args)
		return r.transcript.String()
	}
	const live = " edge -n edge-sites"
	r.Expect(says(1, live+" --policy typo")).To(ContainSubstring("UpgradePolicy/typo does not exist"))
	policy := r.convert(&inplacev1.UpgradePolicy{TypeMeta: ours("UpgradePolicy"), ObjectMeta: meta("pinning")})
	policy.SetNamespace("edge-sites")
	policy.Object["spec"] = map[string]any{"source": map[string]any{"catalogName": "gone"}}
	r.put(policy)
	r.Expect(says(1, live)).To(ContainSubstring("ReleaseCatalog/gone does not exist"))
	r.Expect(os.ReadDir(dir)).To(BeEmpty())

	r.remove(policy)
	const unpinned = "only against the source's own checksums"
	r.Expect(says(0, live)).NotTo(ContainSubstring(unpinned))
	r.refuse("GET releasecatalogs", forbidden("not yours"))
	r.Expect(says(0, live)).To(And(ContainSubstring("without any ReleaseCatalog in namespace capi-inplace-system"), ContainSubstring(unpinned)))

	saved, err := os.ReadFile(savedObjects)
	r.Expect(err).NotTo(HaveOccurred())
	moved := filepath.Join(t.TempDir(), "moved.yaml")
	r.Expect(os.WriteFile(moved, []byte(strings.Replace(string(saved), "approved\n    namespace: edge-sites", "approved\n    namespace: ops", 1)), 0o600)).To(Succeed())
	r.Expect(says(0, " -f "+moved)).To(ContainSubstring("ReleaseCatalog/approved is in namespace ops"))
}

func TestMirrorTellsBadUsageFromFailure(t *testing.T) {
	r, source := newRig(t), newSource(t)
	command := "mirror --source " + source + " --dir " + t.TempDir() + " "
	r.run(2,
		command+"--from v1.33.4 --to v1.34.3 --image-repository a,b", command+"--from v1.33.4 --to v1.34.3 --source "+strings.Replace(source, "http", "ftp", 1),
		command+"dev --to v1.34.3", command+"-f missing.yaml --to v1.34.3")
	r.refuse("GET clusters", apierrors.NewServiceUnavailable("etcd has no leader"))
	r.run(1, command+"prod --to v1.34.3", command+"--from v1.98.0 --to v1.99")
}
