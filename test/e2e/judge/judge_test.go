//go:build e2e && e2efull

// Package judge has the real kubelet of each minor judge settings. It needs no lab.
package judge

import (
	"io"
	"log"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/kubelet"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/systemd"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/artifacts"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

func TestRealKubeletsJudgeSettingsAndStartNothing(t *testing.T) {
	const (
		flagsFile  = "/etc/default/kubelet"
		configFile = "/etc/kubelet.yaml"
	)
	cache, err := artifacts.UserCache(log.New(io.Discard, "", 0))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())

	for release, removed := range map[string][]string{
		"v1.30.3": nil,
		"v1.31.4": {"--keep-terminated-pod-volumes"},
		"v1.32.3": {"--keep-terminated-pod-volumes"},
		"v1.33.4": {"--keep-terminated-pod-volumes"},
		"v1.34.3": {"--keep-terminated-pod-volumes", "--register-schedulable"},
	} {
		t.Run(release, func(t *testing.T) {
			g, scratch, root := NewWithT(t), filepath.Join(t.TempDir(), "config.yaml"), t.TempDir()
			program, err := cache.Kubernetes(t.Context(), release, "kubelet")
			g.Expect(err).NotTo(HaveOccurred())
			judge := kubelet.Judge{
				Host: host.Local(), Program: program, Minor: version.MustParse(release).Minor(),
				Store: func(config []byte) (string, error) { return scratch, os.WriteFile(scratch, config, 0o600) },
			}
			rejects := func(config string, flags ...string) (rejected []string) {
				settings := kubelet.Settings{Config: []byte("apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n" + config)}
				for _, flag := range append(flags, "--config", configFile, "--root-dir="+root, "--cert-dir="+root) {
					settings.Args = append(settings.Args, systemd.Argument{Text: flag, File: flagsFile})
				}
				objections, err := judge.Objections(t.Context(), settings)
				g.Expect(err).NotTo(HaveOccurred())
				for _, objection := range objections {
					rejected = append(rejected, objection.What)
				}
				return rejected
			}

			g.Expect(rejects("logging: {format: json}", "--oom-score-adj", "-999", "--node_labels=a=b")).To(BeEmpty())
			var want []string
			for _, flag := range removed {
				want = append(want, "the flag "+flag+" in "+flagsFile)
			}
			g.Expect(rejects("", "--keep-terminated-pod-volumes=false", "--register-schedulable")).To(ConsistOf(want))
			g.Expect(rejects("featureGates: {Gone: true, Lost: false, MemoryQoS: true}\nmaxPods: -1", "--feature-gates=Past=true", "--port=high")).To(ConsistOf(
				"the value of the flag --port in "+flagsFile, "the feature gate Past in "+flagsFile,
				"the feature gate Gone in "+configFile, "the feature gate Lost in "+configFile,
				"the node's settings (failed to validate kubelet configuration, error: invalid configuration: maxPods (--max-pods) -1 must not be a negative number)"))
			g.Expect(os.ReadDir(root)).To(BeEmpty())
		})
	}
}
