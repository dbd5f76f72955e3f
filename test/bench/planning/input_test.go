//go:build bench

package planning

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"
)

const (
	samplePath     = "../../../internal/offline/testdata/edge.yaml"
	sampleMachines = 6

	// Each added pool is a copy of this one, and each added Machine a copy of its first.
	pool, worker = "edge-md-0", "h7c4n"
	poolSize     = 50
)

// items returns the sample, grown to that many Machines, one item of its List after another.
func items(b *testing.B, machines int, write func(item string)) {
	text, err := os.ReadFile(samplePath)
	NewWithT(b).Expect(err).NotTo(HaveOccurred())
	_, list, _ := strings.Cut(string(text), "items:")
	list, _, _ = strings.Cut(list, "\nkind: List")

	var ofPool, ofWorker []string
	for _, item := range strings.Split(list, "\n- ")[1:] {
		write(item)
		switch {
		case strings.Contains(item, "\n    name: "+pool+"-k5r2p-"+worker+"\n"):
			ofWorker = append(ofWorker, item)
		case strings.Contains(item, "\n    name: "+pool+"\n"), strings.Contains(item, "\n    name: "+pool+"-k5r2p\n"):
			ofPool = append(ofPool, item)
		}
	}
	NewWithT(b).Expect([]int{len(ofPool), len(ofWorker)}).To(Equal([]int{2, 2}), "a MachineDeployment and its MachineSet, a Machine and its KubeadmConfig")

	for i := range machines - sampleMachines {
		copies := ofWorker
		if i%poolSize == 0 {
			copies = slices.Concat(ofPool, ofWorker)
		}
		rename := strings.NewReplacer(pool, fmt.Sprint("edge-md-", 1+i/poolSize), worker, fmt.Sprintf("%05d", i))
		for _, item := range copies {
			write(rename.Replace(item))
		}
	}
}

// save writes one List as kubectl does, in the format yaml or json. It never holds the whole of it, since a child's
// peak memory starts at its parent's.
func save(b *testing.B, machines int, format string) string {
	g := NewWithT(b)
	file, err := os.Create(filepath.Join(b.TempDir(), "objects."+format))
	g.Expect(err).NotTo(HaveOccurred())
	defer file.Close()
	out := bufio.NewWriter(file)

	if format == "yaml" {
		fmt.Fprint(out, "apiVersion: v1\nitems:\n")
		items(b, machines, func(item string) { fmt.Fprintf(out, "- %s\n", item) })
		fmt.Fprint(out, "kind: List\n")
	} else {
		separator := `{"apiVersion": "v1", "items": [`
		items(b, machines, func(item string) {
			object, err := yaml.YAMLToJSON([]byte("  " + item))
			g.Expect(err).NotTo(HaveOccurred())
			var indented bytes.Buffer
			g.Expect(json.Indent(&indented, object, "        ", "    ")).To(Succeed())
			fmt.Fprintf(out, "%s\n        %s", separator, &indented)
			separator = ","
		})
		fmt.Fprint(out, `], "kind": "List"}`)
	}
	g.Expect(out.Flush()).To(Succeed())
	return file.Name()
}
