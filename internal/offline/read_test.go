package offline

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/preflight"
)

// long makes the sample's List one that is read item by item, with an item of another kind.
func long(list string) string {
	filler := "- apiVersion: v1\n  data:\n    text: |\n" + strings.Repeat("      - kind: Machine "+strings.Repeat("-", 1000)+"\n\n", maxWhole/1000) + "  kind: ConfigMap\n"
	return strings.Replace(list, "items:\n", "items: # All of them.\n\n"+filler+"# The rest.\n", 1)
}

func indented(list string) string {
	head, items, _ := strings.Cut(list, "\n- ")
	items, tail, _ := strings.Cut(items, "\nkind: List")
	return head + "\n    - " + strings.ReplaceAll(items, "\n", "\n    ") + "\nkind: List" + tail
}

// typedLists has one list for each kind, which the items leave to it.
func typedLists() (text string) {
	for _, object := range edge() {
		apiVersion, kind := object.GetAPIVersion(), object.GetKind()
		delete(object.Object, "apiVersion")
		delete(object.Object, "kind")
		text += fmt.Sprintf(`{"apiVersion": %q, "items": [%s], "kind": "%sList"}`+"\n", apiVersion, must(json.Marshal(object.Object)), kind)
	}
	return text
}

func replaced(text string, oldAndNew ...string) string {
	for pair := range slices.Chunk(oldAndNew, 2) {
		if !strings.Contains(text, pair[0]) {
			panic("the sample lacks " + pair[0])
		}
		text = strings.Replace(text, pair[0], pair[1], 1)
	}
	return text
}

func TestEveryUsualFormGivesTheSamePlan(t *testing.T) {
	var pretty bytes.Buffer
	NewWithT(t).Expect(json.Indent(&pretty, edgeJSON, "", "    ")).To(Succeed())
	reversed := edge()
	slices.Reverse(reversed)
	documents := edge().documents()
	utf16 := func(order unicode.Endianness, text string) string {
		return must(unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text))
	}
	const unrelated = `
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata: {name: db}
---
apiVersion: v1
kind: ConfigMap
data: {{ .Values.data | toYaml }}
---
items: {kind: 3}
---
resources: [edge.yaml]
items: [1, a]
---
`
	want := mustPlan(t, edgeText, to34)
	for name, text := range map[string]string{
		"documents":                  documents,
		"in any order":               reversed.documents(),
		"with markers and comments":  "%YAML 1.1\n--- # first\n" + strings.ReplaceAll(documents, "---\n", "...\n---\n# nothing\n---\n") + "---",
		"with unrelated ones":        unrelated + documents,
		"twice":                      edgeText + "---\n" + documents,
		"a long List":                long(edgeText),
		"a long and indented List":   indented(long(edgeText)),
		"a long List with CRLF":      strings.ReplaceAll(long(edgeText), "\n", "\r\n"),
		"a long List of JSON items":  long("items:\n- " + strings.ReplaceAll(strings.TrimSpace(edge().json()), "\n", "\n- ") + "\nkind: List\n"),
		"anchors between items":      replaced(edgeText, "clusterName: edge", "clusterName: &name edge", "clusterName: edge", "clusterName: *name"),
		"merged keys":                replaced(edgeText, "      site: edge", "      <<: &site {site: core}\n      site: edge", "clusterName: edge", "<<: *site\n    clusterName: edge"),
		"a JSON List":                pretty.String(),
		"JSON objects":               edge().json(),
		"JSON with unrelated ones":   `{"items": null} {"items": {"a": [1]}, "kind": 3} [1]` + edge().json(),
		"a JSON array":               "[" + strings.ReplaceAll(strings.TrimSpace(edge().json()), "\n", ",") + "]",
		"an array of Lists":          "[" + string(edgeJSON) + "]",
		"JSON documents":             strings.ReplaceAll(edge().json(), "\n", "\n---\n"),
		"JSON with a trailing comma": replaced(pretty.String(), `"kind": "Cluster",`, `kind: "Cluster",`, `"resourceVersion": ""`, `"resourceVersion": "",`),
		"typed lists":                typedLists(),
		"typed lists in YAML":        "---\n" + strings.ReplaceAll(typedLists(), "\n", "\n---\n"),
		"CRLF":                       strings.ReplaceAll(documents, "\n", "\r\n"),
		"CR":                         strings.ReplaceAll(documents, "\n", "\r"),
		"a byte order mark":          "\ufeff" + pretty.String(),
		"one in each joined file":    "\ufeff" + strings.ReplaceAll(documents, "---\n", "\ufeff---\n"),
		"UTF-16 from PowerShell":     utf16(unicode.LittleEndian, strings.ReplaceAll(edgeText, "\n", "\r\n")),
		"UTF-16 with the high first": utf16(unicode.BigEndian, pretty.String()),
		"Windows-1252":               must(charmap.Windows1252.NewEncoder().String(edgeText)),
		"kubectl's warnings":         "Warning: cluster.x-k8s.io/v1beta1 Cluster is deprecated\nWarning: cluster.x-k8s.io/v1beta1 Machine is deprecated\n" + edgeText,
		"times with a space":         strings.ReplaceAll(edgeText, "T08:14:07Z", " 08:14:07Z"),
		"offsets without a colon":    strings.ReplaceAll(edgeText, "T08:14:07Z", "T08:14:07+0000"),
	} {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(mustPlan(t, text, to34)).To(Equal(want)) })
	}
}

func TestJSONMayArriveInAnyPieces(t *testing.T) {
	text := strings.Repeat(" ", headSize-len(`{"apiVersion":"v1","items"`)) + string(edgeJSON)
	objects := must(Read([]string{"-"}, iotest.OneByteReader(strings.NewReader(text))))
	NewWithT(t).Expect(hops(must(objects.Plan("", to34, now)))).To(Equal(edgeHops))
}

// older is the sample as Cluster API v1.8 would have it.
func older() sample {
	const kubeadm = "spec.kubeadmConfigSpec"
	objects := edge().set("", "status.conditions", "").set("", "status.deprecated", "").
		set("KubeadmControlPlane", kubeadm, "{clusterConfiguration: {apiServer: {extraArgs: {audit-log-maxage: '30'}}}}").
		set("KubeadmControlPlane", "spec.machineTemplate", "{infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: Metal3MachineTemplate, name: edge-cp}}")
	text := regexp.MustCompile(`"apiGroup":"([^"]+)"`).ReplaceAllString(objects.json(), `"apiVersion":"$1/v1beta1"`)
	for i, line := range strings.Split(strings.TrimSpace(strings.ReplaceAll(text, "v1beta2", "v1beta1")), "\n") {
		if err := objects[i].UnmarshalJSON([]byte(line)); err != nil {
			panic(err)
		}
	}
	return objects
}

func TestV1beta1IsConverted(t *testing.T) {
	g := NewWithT(t)
	g.Expect(mustPlan(t, older().documents(), to34)).To(Equal(mustPlan(t, edgeText, to34)))

	troubled := older().
		set("KubeadmControlPlane", "spec.kubeadmConfigSpec.clusterConfiguration.apiServer.extraArgs.cloud-provider", "external").
		set("Machine/"+worker, "status.conditions", `[{type: NodeHealthy, status: "False"}]`).
		set("Machine/"+gpuWorker, "status.v1beta2.conditions", `[{type: NodeReady, status: Unknown}]`)
	g.Expect(unusual(mustPlan(t, troubled.json(), to34))).To(Equal([]string{
		"Error RemovedSettings KubeadmControlPlane/edge-cp", "Wait NodeUnhealthy Machine/" + gpuWorker, "Wait NodeUnhealthy Machine/" + worker,
	}))
}

func TestADirectoryIsReadWithAllBelowIt(t *testing.T) {
	g, directory := NewWithT(t), t.TempDir()
	write := func(name, text string) {
		g.Expect(os.MkdirAll(filepath.Dir(filepath.Join(directory, name)), 0o700)).To(Succeed())
		g.Expect(os.WriteFile(filepath.Join(directory, name), []byte(text), 0o600)).To(Succeed())
	}
	write("README.md", "# Saved: on Monday: by ops")
	g.Expect(Read([]string{directory}, nil)).Error().To(MatchError(ContainSubstring("has no .yaml, .yml or .json file")))
	g.Expect(Read([]string{filepath.Join(directory, "gone.yaml")}, nil)).Error().To(MatchError(os.ErrNotExist))

	objects := edge()
	write(".git/config.yaml", "\x00")
	write("._cluster.yaml", "\x00")
	write("empty.yaml", "")
	write("cluster.YAML", objects[:1].documents())
	write("pools/all.yml", objects[1:6].documents())
	write("pools/machines/all.json", objects[6:len(objects)-1].json())
	read := must(Read([]string{directory, "-"}, strings.NewReader(objects[len(objects)-1:].json())))
	g.Expect(hops(must(read.Plan("", to34, now)))).To(Equal(edgeHops))
}

func machines(cluster string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, `{"apiVersion": %q, "kind": "Machine", "metadata": {"name": "%s-%d"}, "spec": {"clusterName": %[2]q, "version": "v1.30.3"}}`, core, cluster, i)
	}
	return text.String()
}

func TestBadInputIsRefusedWithItsCause(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := range 12 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	lineOf := func(text, part string) int { return 1 + strings.Count(strings.Split(text, part)[0], "\n") }
	brokenList := replaced(long(edgeText), "  kind: MachineSet\n", "  kind: MachineSet\n\tstatus: {}\n")
	documents := edge().documents()

	for name, test := range map[string]struct{ text, want string }{
		"nothing":                {"", "it is empty"},
		"a table":                {"NAME   PHASE\nedge   Provisioned\n", "this is no Kubernetes object"},
		"a packed file":          {gzipped([]byte(edgeText)), "is no whole tar file"},
		"UTF-16 without a mark":  {must(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String(edgeText)), "UTF-16 with a byte order mark"},
		"a Markdown fence":       {"```yaml\n" + edgeText + "```\n", "line 1: this is not valid YAML or JSON, at or after \"```yaml\""},
		"a no-break space":       {replaced(edgeText, "apiVersion: v1", "apiVersion:\u00a0v1"), "Replace the no-break space"},
		"a comment in JSON":      {"{\n// Saved on Monday\n\"apiVersion\": \"v1\"\n}", "Remove the // comment"},
		"a tab in a long List":   {brokenList, fmt.Sprintf(`line %d: this is not valid YAML or JSON, at or after "\tstatus: {}"`, lineOf(brokenList, "\tstatus"))},
		"no separator":           {strings.ReplaceAll(documents, "---\n", ""), "Put a line of --- between two objects"},
		"none after a bracket":   {"---\n" + edge().json(), "did not find expected <document start>"},
		"YAML that is cut short": {edgeText[:strings.LastIndex(edgeText, "\n- apiVersion")], "may be cut short"},
		"a long List that is":    {long(edgeText[:strings.LastIndex(edgeText, "\n- apiVersion")]), "may be cut short"},
		"JSON that is":           {string(edgeJSON[:len(edgeJSON)/2]), "the JSON is cut short"},
		"a kind in capitals":     {replaced(documents, "\nkind: Machine\n", "\nkind: MACHINE\n"), `"MACHINE" is no kind of cluster.x-k8s.io`},
		"a kind with a period":   {replaced(edgeText, "  kind: Cluster\n", "  kind: Cluster.\n"), `"Cluster." is no kind`},
		"no kind":                {edge().set("Machine/"+worker, "kind", "").documents(), "has no kind"},
		"no apiVersion":          {edge().set("Machine", "apiVersion", "").documents(), "a Machine has no apiVersion"},
		"no name":                {edge().set("Machine", "metadata.name", "").json(), "a Machine has no metadata.name"},
		"an old apiVersion":      {edge().set("Cluster", "apiVersion", "cluster.x-k8s.io/v1alpha4").json(), `"cluster.x-k8s.io/v1alpha4", which cannot be read`},
		"a number as text":       {edge().set("KubeadmControlPlane", "spec.replicas", `"3"`).json(), "KubeadmControlPlane/edge-cp is not valid: its spec.replicas is given as string"},
		"two states of one":      {documents + "---\n" + edge().set("Machine/"+worker, "spec.version", "v1.31.4").documents(), "Machine/" + worker + " differs from its copy in standard input, line "},

		"an alias bomb":          {bomb, "aliases expand to more than"},
		"one of long strings":    {"a: &a " + strings.Repeat("x", 1<<17) + "\nb: [" + strings.Repeat("*a,", 90) + "]", "aliases expand to more than"},
		"an alias of itself":     {"a: &a [*a]", "nesting is too deep"},
		"deep YAML":              {"a: " + strings.Repeat("[", 20_000), "exceeded max depth"},
		"deep JSON":              {strings.Repeat(`{"a":`, 20_000), "exceeded max depth"},
		"deep lists":             {strings.Repeat(`{"items":[`, 50) + strings.Repeat(`]}`, 50), "lists are nested"},
		"too many values":        {"a: [" + strings.Repeat("a,", maxValues) + "]", "larger than any Kubernetes object"},
		"too many entries":       {edge()[:1].set("", "status.conditions", "["+strings.Repeat("{},", maxEntries+1)+"]").json(), "more than 20000 entries"},
		"more than the Machines": {edge().json() + machines("edge", preflight.MaxMachines-5), "Cluster/edge has more than 5000 Machines"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := planOf(test.text, to34)
			NewWithT(t).Expect(err).To(MatchError(ContainSubstring(test.want)))
		})
	}
}

func TestTheLimitOfMachinesIsForEachCluster(t *testing.T) {
	result := mustPlan(t, edge().json()+machines("edge", preflight.MaxMachines-6)+machines("other", 10), to31)
	NewWithT(t).Expect(hops(result)).To(ContainElement("unowned v1.31.4 4994"))
}

// endless repeats a text for ever.
type endless struct {
	text   string
	offset int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.offset:])
	e.offset = (e.offset + n) % len(e.text)
	return n, nil
}

func TestEndlessInputEnds(t *testing.T) {
	filler := strings.Repeat("x", 1<<16)
	for name, test := range map[string]struct{ head, repeated, want string }{
		"a line":        {"", filler, "larger than any Kubernetes object"},
		"a document":    {"", "a: " + filler + "\n", "larger than any Kubernetes object"},
		"an item":       {"items:\n- a: |\n", "    " + filler + "\n", "larger than any Kubernetes object"},
		"a JSON string": {`{"items": [{"a": "`, filler, "larger than any Kubernetes object"},
		"a JSON array":  {"[", "0,", "more than 200000 objects"},
		"Machines":      {machines("edge", preflight.MaxMachines+1), " ", "Cluster/edge has more than 5000 Machines"},
	} {
		t.Run(name, func(t *testing.T) {
			input := io.MultiReader(strings.NewReader(test.head), &endless{text: test.repeated})
			NewWithT(t).Expect(Read([]string{"-"}, input)).Error().To(MatchError(ContainSubstring(test.want)))
		})
	}
}

func TestTheLimitOfSizeHoldsForFilesAndStreams(t *testing.T) {
	g := NewWithT(t)
	file := must(os.Create(filepath.Join(t.TempDir(), "sparse.yaml")))
	defer file.Close()
	g.Expect(file.Truncate(maxInput + 1)).To(Succeed())
	g.Expect(Read([]string{file.Name()}, nil)).Error().To(MatchError(errInputTooLarge))
	g.Expect(Read([]string{"-"}, file)).Error().To(MatchError(errInputTooLarge))

	for _, text := range []string{edgeText, string(edgeJSON)} {
		r := newReader()
		r.input.left = int64(len(text))
		g.Expect(r.read("first", strings.NewReader(text))).To(Succeed())
		g.Expect(r.read("second", strings.NewReader("\n"))).To(MatchError(errInputTooLarge))
	}
}

func TestWhatIsParsedAndKeptIsBounded(t *testing.T) {
	r := newReader()
	r.values = maxValuesInAll - 10
	NewWithT(t).Expect(r.read("dense", strings.NewReader("a: &a [1, 2, 3]\nb: [*a, *a, *a]"))).To(MatchError(ContainSubstring("more than 10000000 values")))

	r = newReader()
	r.objects.weight = maxWeight - 10_000
	NewWithT(t).Expect(r.read("many", strings.NewReader(machines("edge", 10)))).To(MatchError(ContainSubstring("than fit in 96 MiB")))
}

func FuzzRead(f *testing.F) {
	small := edge().set("", "metadata.managedFields", "").set("", "status", "")
	f.Add(small.json())
	f.Add(small.documents())
	f.Fuzz(func(t *testing.T, text string) {
		if result, err := planOf(text, to34); err == nil && len(result.Status.Findings) == 0 {
			t.Error("there is neither an error nor a finding")
		}
	})
}
