package programs

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"slices"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

func TestAnyBuildSatisfiesAVersionButNoPreviewDoes(t *testing.T) {
	for _, c := range []struct {
		reported, wanted string
		satisfies        bool
	}{
		{"v2.1.4", "2.1.4", true}, {"1.6.20~ds1", "1.6.20", true}, {"1.1.12-0ubuntu3", "1.1.12", true}, {"2.1.4+unknown", "2.1.4", true},
		{"2.1.4+ours.2", "2.1.4+ours.2", true}, {"2.2.0-rc.1+unknown", "2.2.0-rc.1", true},
		{"2.1.40", "2.1.4", false}, {"2.2.0-rc.1", "2.2.0", false}, {"2.1.4+ours.1", "2.1.4+ours.2", false}, {"", "2.1.4", false},
	} {
		NewWithT(t).Expect(Satisfies(c.reported, c.wanted)).To(Equal(c.satisfies), "%+v", c)
	}
}

func TestOnlyWhatCannotWorkIsRefused(t *testing.T) {
	for _, c := range []struct {
		containerd, kubernetes string
		refused, doubted       bool
	}{
		{"1.5.18", "v1.30.0", true, false}, {"1.6.20~ds1", "v1.34.3", false, false}, {"1.6.39", "v1.35.0", false, true},
		{"1.7.28", "v1.35.0", false, false}, {"2.0.6", "v1.35.0", false, true}, {"2.1.5", "v1.35.0", false, false},
		{"2.1.5", "v1.36.0", false, true}, {"1.7.28", "v1.37.0", false, true}, {"1.7.28", "v1.38.0", true, false},
		{"2.2.0", "v1.38.0", false, false}, {"", "v1.38.0", false, false},
	} {
		refusal, doubt := CheckSupport(c.containerd, version.MustParse(c.kubernetes))
		NewWithT(t).Expect([]bool{refusal != nil, doubt != nil}).To(Equal([]bool{c.refused, c.doubted}), "%+v", c)
	}
}

func TestSettingsAreReadInBothFormats(t *testing.T) {
	want := Settings{SandboxImage: "pause:3.10", CNIDirs: []string{"/usr/lib/cni"}, Runtime: "/opt/runc", SystemdCgroup: true}
	for _, dump := range []string{`
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "pause:3.10"
cni.bin_dir = "/usr/lib/cni"
containerd.default_runtime_name = "ours"
containerd.runtimes.ours.options = {BinaryName = "/opt/runc", SystemdCgroup = true}`, `
[plugins.'io.containerd.cri.v1.images']
pinned_images.sandbox = 'pause:3.10'
[plugins.'io.containerd.cri.v1.runtime']
cni = {bin_dir = '', bin_dirs = ['/usr/lib/cni']}
containerd.default_runtime_name = 'ours'
containerd.runtimes.ours.options = {BinaryName = '/opt/runc', SystemdCgroup = true}
[plugins.'io.containerd.grpc.v1.cri']
disable_tcp_service = true`} {
		NewWithT(t).Expect(parseSettings(dump)).To(Equal(want))
	}
}

// executablesIn writes no content, so only the last entry may claim a size.
func executablesIn(t *testing.T, entries ...tar.Header) (names []string, err error) {
	t.Helper()
	var out bytes.Buffer
	compressor := gzip.NewWriter(&out)
	archive := tar.NewWriter(compressor)
	for _, entry := range entries {
		NewWithT(t).Expect(archive.WriteHeader(&entry)).To(Succeed())
	}
	NewWithT(t).Expect(compressor.Close()).To(Succeed())
	err = eachExecutable(&out, "bin", func(name string, _ io.Reader) error { names = append(names, name); return nil })
	return names, err
}

func TestOnlyPlainExecutablesLeaveAnArchive(t *testing.T) {
	NewWithT(t).Expect(executablesIn(t,
		tar.Header{Name: "bin/", Typeflag: tar.TypeDir, Mode: 0o755},
		tar.Header{Name: "./bin/ctr", Mode: 0o755},
		tar.Header{Name: "bin/LICENSE", Mode: 0o644},
		tar.Header{Name: "bin/.receipt.json", Mode: 0o755},
		tar.Header{Name: "bin/../../up", Mode: 0o755},
		tar.Header{Name: "/bin/absolute", Mode: 0o755},
		tar.Header{Name: "bin/deep/down", Mode: 0o755},
		tar.Header{Name: "bin/soft", Typeflag: tar.TypeSymlink, Linkname: "ctr", Mode: 0o755},
		tar.Header{Name: "bin/hard", Typeflag: tar.TypeLink, Linkname: "bin/ctr", Mode: 0o755},
	)).To(Equal([]string{"ctr"}))
}

func TestArchiveIsBounded(t *testing.T) {
	g := NewWithT(t)
	_, err := executablesIn(t, tar.Header{Name: "bin/ctr", Mode: 0o755, Size: maxUnpackedBytes + 1})
	g.Expect(err).To(MatchError(ContainSubstring("1 GiB")))
	_, err = executablesIn(t, slices.Repeat([]tar.Header{{Name: "x"}}, maxEntries)...)
	g.Expect(err).To(MatchError(ContainSubstring("200 entries")))
}
