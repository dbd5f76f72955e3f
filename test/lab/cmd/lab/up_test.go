package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

func TestUpRefusesBadFlags(t *testing.T) {
	for flag, complaint := range map[string]string{
		"--transport=pod --simulated": "needs real nodes",
		"--transport=pigeon":          `no transport "pigeon"`,
		"--control-planes=2":          "odd number",
		"--workers=-1":                "negative",
		"--version=latest":            "not a full Kubernetes version",
	} {
		up := upCommand()
		up.SilenceErrors, up.SilenceUsage = true, true
		up.SetArgs(strings.Fields(flag))
		NewWithT(t).Expect(up.Execute()).To(MatchError(ContainSubstring(complaint)), flag)
	}
}

func TestDownLeavesOtherPeoplesFilesAlone(t *testing.T) {
	g := NewWithT(t)
	dir := t.TempDir()
	t.Setenv("LAB_DIR", dir)
	g.Expect(os.Mkdir(filepath.Join(dir, "state"), 0o700)).To(Succeed())
	g.Expect(downCommand().RunE(nil, nil)).To(MatchError(ContainSubstring("not a lab's directory")))
	g.Expect(filepath.Join(dir, "state")).To(BeADirectory())
}

func TestALabHasTheVersionsThatItsClusterCanReach(t *testing.T) {
	g := NewWithT(t)
	g.Expect(versionsFrom(version.MustParse("v1.33.4"))).To(ConsistOf("v1.33.4", "v1.34.3"))
	g.Expect(versionsFrom(version.MustParse("v1.33.2"))).To(ConsistOf("v1.33.2", "v1.33.4", "v1.34.3"))
	g.Expect(versionsFrom(version.MustParse("v1.31.4"))).To(ConsistOf("v1.31.4", "v1.32.3", "v1.33.4", "v1.34.3"))
}
