//go:build e2e && linux

package cli

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/cgroup"
)

var labCgroup = regexp.MustCompile(`inplace-lab-\w+`)

// footprint returns the namespaces of a lab's processes, and the directories of the lab's cgroups.
// It asks the kernel and not the lab's own records, which are what is being tested.
func footprint(g Gomega, members []string) (namespaces, cgroups []string) {
	var name string
	for _, process := range members {
		namespaces = append(namespaces, namespacesOf(process)...)
		membership, _ := os.ReadFile(filepath.Join("/proc", process, "cgroup"))
		if found := labCgroup.Find(membership); found != nil {
			name = string(found)
		}
	}
	g.Expect(filepath.WalkDir(cgroup.Root, func(path string, entry fs.DirEntry, _ error) error {
		if entry.Name() == name {
			cgroups = append(cgroups, path)
		}
		return nil
	})).To(Succeed())
	slices.Sort(namespaces)
	return slices.Compact(namespaces), cgroups
}

// family returns a process and its descendants.
func family(g Gomega, root string) []string {
	children := map[string][]string{}
	for _, process := range processes(g) {
		status, _ := os.ReadFile(filepath.Join("/proc", process, "status"))
		if _, rest, found := strings.Cut(string(status), "\nPPid:"); found {
			parent := strings.Fields(rest)[0]
			children[parent] = append(children[parent], process)
		}
	}
	members := []string{root}
	for i := 0; i < len(members); i++ {
		members = append(members, children[members[i]]...)
	}
	return members
}

func processes(g Gomega) []string {
	paths, err := filepath.Glob("/proc/[0-9]*")
	g.Expect(err).NotTo(HaveOccurred())
	for i := range paths {
		paths[i] = filepath.Base(paths[i])
	}
	return paths
}

// namespacesOf returns names such as "net:[4026532201]", and none for a process that has ended.
func namespacesOf(process string) []string {
	var names []string
	for _, kind := range []string{"net", "pid_for_children", "mnt"} {
		if name, err := os.Readlink(filepath.Join("/proc", process, "ns", kind)); err == nil {
			names = append(names, name)
		}
	}
	return names
}
