package packages

import (
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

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

// Kernel is one in /boot.
type Kernel struct {
	Release string
	// Initramfs is nil if it has none. A disk that was full leaves an empty one.
	Initramfs fs.FileInfo
	// PassedOver is true if it was there when the node booted. The image has the time of its package's build, so
	// the initramfs, which is made on the node, must be that old too.
	PassedOver bool
}

// Kernels lists those in /boot, under the names that Debian and Red Hat give them.
func Kernels(files host.Files) (kernels []Kernel, _ error) {
	entries, err := host.List(files, "/boot")
	booted := bootTime(files)
	for _, entry := range entries {
		release, isKernel := strings.CutPrefix(entry.Name(), "vmlinuz-")
		if !isKernel || strings.Contains(release, "rescue") {
			continue
		}
		k := Kernel{Release: release}
		for _, name := range []string{"/boot/initrd.img-" + release, "/boot/initramfs-" + release + ".img"} {
			if info, err := files.Stat(name); err == nil && !k.HasInitramfs() {
				k.Initramfs = info
			}
		}
		k.PassedOver = k.HasInitramfs() && k.Initramfs.ModTime().Before(booted) && entry.ModTime().Before(booted)
		kernels = append(kernels, k)
	}
	return kernels, err
}

// HasInitramfs is false for an empty one.
func (k Kernel) HasInitramfs() bool { return k.Initramfs != nil && k.Initramfs.Size() > 0 }

// bootTime is zero if the host does not tell, so that nothing is older.
func bootTime(files host.Files) time.Time {
	stat, _ := host.ReadFile(files, "/proc/stat")
	for line := range strings.Lines(string(stat)) {
		if value, found := strings.CutPrefix(line, "btime "); found {
			if seconds, err := strconv.ParseInt(strings.TrimSpace(value), 10, 64); err == nil {
				return time.Unix(seconds, 0)
			}
		}
	}
	return time.Time{}
}

// SameFlavour goes by the words in two releases, since the numbers in el9_4 or deb13 change within a flavour.
func SameFlavour(a, b string) bool {
	words := func(release string) []string {
		return strings.FieldsFunc(release, func(r rune) bool { return !unicode.IsLetter(r) })
	}
	return slices.Equal(words(a), words(b))
}

// NewKernel returns the newest of the releases, or "" if none is newer than the running one. It takes another
// flavour only if the running one's has nothing newer.
func NewKernel(running string, releases []string) string {
	newer := slices.DeleteFunc(slices.Clone(releases), func(release string) bool { return CompareKernels(release, running) <= 0 })
	if alike := slices.DeleteFunc(slices.Clone(newer), func(release string) bool { return !SameFlavour(release, running) }); len(alike) > 0 {
		newer = alike
	}
	if len(newer) == 0 {
		return ""
	}
	return slices.MaxFunc(newer, CompareKernels)
}
