package packages

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
)

// kernelNumbers is a release without its flavour, such as 6.1.0-18 of 6.1.0-18-amd64.
var kernelNumbers = regexp.MustCompile(`^\d+(?:[-.]\d+)+`)

// CompareKernels orders two releases as uname gives them. Flavours of one release are equal.
func CompareKernels(a, b string) int {
	numbers := func(release string) (all []int) {
		for field := range strings.FieldsFuncSeq(kernelNumbers.FindString(release), func(r rune) bool { return r == '.' || r == '-' }) {
			n, _ := strconv.Atoi(field) // Too many digits give the greatest number.
			all = append(all, n)
		}
		return all
	}
	return slices.Compare(numbers(a), numbers(b))
}

// RunningKernel returns its release.
func RunningKernel(files host.Files) (string, error) {
	release, err := host.ReadFile(files, "/proc/sys/kernel/osrelease")
	return strings.TrimSpace(string(release)), errors.Wrap(err, "failed to read the running kernel's release")
}

// NewKernel returns the newest in /boot, or "" if none is newer than the running one. Of several flavours it takes
// the running one's.
func NewKernel(files host.Files, running string) (string, error) {
	entries, err := host.List(files, "/boot")
	flavour := func(release string) string { return kernelNumbers.ReplaceAllString(release, "") }
	newest := running
	for _, entry := range entries {
		release, isKernel := strings.CutPrefix(entry.Name(), "vmlinuz-")
		if !isKernel || strings.Contains(release, "rescue") {
			continue
		}
		if order := CompareKernels(release, newest); order > 0 || (order == 0 && flavour(release) == flavour(running)) {
			newest = release
		}
	}
	if CompareKernels(newest, running) == 0 {
		return "", err
	}
	return newest, err
}

// HasInitramfs looks under the names that Debian and Red Hat give it. A disk that was full leaves an empty one.
func HasInitramfs(files host.Files, kernel string) bool {
	return slices.ContainsFunc([]string{"/boot/initrd.img-" + kernel, "/boot/initramfs-" + kernel + ".img"}, func(name string) bool {
		info, err := files.Stat(name)
		return err == nil && info.Size() > 0
	})
}
