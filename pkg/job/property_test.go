package job_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// checkJob holds for any bytes at all, and reports whether they are a job.
func checkJob(t *testing.T, data []byte) bool {
	t.Helper()
	j, ok := checkDocument(t, data, job.Parse)
	if !ok {
		return false
	}
	for _, name := range []string{j.ID, j.Version, j.ReportedVersion, j.Source.ArtifactVersion} {
		if name != "" && !isPathElement(name) {
			t.Fatalf("%q is not safe as a file name or an argument, but this is a job: %s", name, data)
		}
	}
	if j.Kind != job.Stage {
		return true
	}

	// The agent stores the job like this, and has to read it again.
	j.Source, _ = j.Source.WithoutCredentials()
	if err := j.Validate(); err != nil {
		t.Fatalf("without its credentials this is no job (%v): %s", err, data)
	}
	for _, address := range []string{j.Source.URL, j.Source.ProxyURL} {
		if u, err := url.Parse(address); err != nil || u.User != nil || (address != "" && u.Hostname() == "") {
			t.Fatalf("%q has a login or lacks a host, but would be stored for this job: %s", address, data)
		}
	}
	return true
}

// checkJournal holds for any bytes at all, and reports whether they are a journal.
func checkJournal(t *testing.T, data []byte) bool {
	t.Helper()
	j, ok := checkDocument(t, data, job.ParseJournal)
	switch {
	case !ok:
	case j.State == job.Running && !isPathElement(j.JobID):
		t.Fatalf("the agent would go on with this journal, and save it under %q: %s", j.JobID, data)
	case j.Resumed < 0:
		t.Fatalf("this job could be resumed without end: %s", data)
	case j.State != job.Running && j.Failure == nil && j.Facts == nil:
		t.Fatalf("this job has ended without saying how: %s", data)
	}
	return ok
}

// checkDocument has what holds for jobs and journals alike.
func checkDocument[T any](t *testing.T, data []byte, parse func([]byte) (T, error)) (T, bool) {
	t.Helper()
	value, err := parse(data)
	if err != nil {
		if strings.ContainsFunc(err.Error(), unicode.IsControl) {
			t.Fatalf("the refusal of %q is not one line of text: %q", data, err)
		}
		return value, false
	}

	written, err := json.Marshal(value)
	if err != nil {
		t.Fatalf("this can be read but not written (%v): %s", err, data)
	}
	again, err := parse(written)
	if err != nil {
		t.Fatalf("this cannot be read once it has been written (%v): %s", err, data)
	}
	if !cmp.Equal(value, again, cmpopts.EquateEmpty()) {
		t.Fatalf("this changes on a round trip: %s\n%s", data, cmp.Diff(value, again, cmpopts.EquateEmpty()))
	}

	whole := bytes.TrimSpace(data)
	for _, damaged := range [][]byte{whole[:len(whole)-1], slices.Concat(whole, []byte{0}), slices.Concat(whole, whole)} {
		if _, err := parse(damaged); err == nil {
			t.Fatalf("this is cut short or has something after its end, but was read: %q", damaged)
		}
	}
	return value, true
}

func isPathElement(name string) bool {
	const maxNameBytes = 255
	return name == path.Base(name) && len(name) <= maxNameBytes && !strings.ContainsAny(name[:1], "./-") &&
		!strings.ContainsFunc(name, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
}

// stored returns the files of that name which released agents have written.
func stored(t testing.TB, name string) [][]byte {
	t.Helper()
	files, err := filepath.Glob("testdata/format-*/*/" + name)
	if err != nil || len(files) == 0 {
		t.Fatalf("found no %s in testdata: %v", name, err)
	}
	var contents [][]byte
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		contents = append(contents, content)
	}
	return contents
}

// oddValues are wrong for most fields, and at the edge of what is right for some.
var oddValues = []any{
	nil, true, -1, 0, 2, 1.5, json.Number("9223372036854775808"), []any{}, []any{nil}, map[string]any{},
	"", ".", "..", "../x", "/", "-rf", "a b", "a\n", "\x00", "\u2028", strings.Repeat("a", 64),
	"v1.35.0-rc.1+vendor.2", "1.35.0", "v1.35.0-" + strings.Repeat("a", 300),
	"https://user:secret@mirror.example/a b", "http://@[::1]:80", "http://:80", "https://a:b@",
	"2026-01-10T02:00:00.5+05:30", "2026-01-10T02:00:00+24:00", "0001-01-01T00:00:00Z",
	job.Inspect, job.Stage, job.Upgrade, job.Rollback, job.Worker, job.Running, job.Succeeded, job.Failed,
}

// mutate removes or replaces one value somewhere within another.
func mutate(random *rand.Rand, value any) any {
	switch value := value.(type) {
	case map[string]any:
		if keys := slices.Sorted(maps.Keys(value)); len(keys) > 0 {
			changed, key := maps.Clone(value), keys[random.IntN(len(keys))]
			if changed[key] = mutate(random, value[key]); random.IntN(8) == 0 {
				delete(changed, key)
			}
			return changed
		}
	case []any:
		if len(value) > 0 {
			changed, i := slices.Clone(value), random.IntN(len(value))
			changed[i] = mutate(random, value[i])
			return changed
		}
	}
	return oddValues[random.IntN(len(oddValues))]
}

// checkVariants checks stored files with a value changed, and with a bit flipped.
func checkVariants(t *testing.T, name string, check func(*testing.T, []byte) bool) {
	const rounds = 1500
	random, originals, accepted := rand.New(rand.NewPCG(1, 1)), stored(t, name), 0
	for range rounds {
		original := originals[random.IntN(len(originals))]
		flipped := slices.Clone(original)
		flipped[random.IntN(len(flipped))] ^= 1 << random.IntN(8)
		check(t, flipped)

		var document any
		if err := json.Unmarshal(original, &document); err != nil {
			t.Fatal(err)
		}
		data, err := json.Marshal(mutate(random, document))
		if err != nil {
			t.Fatal(err)
		}
		if check(t, data) {
			accepted++
		}
	}
	if min(accepted, rounds-accepted) < 50 {
		t.Errorf("%d of %d variants were read, which tests one side too little", accepted, rounds)
	}
}

func TestWhateverIsReadAsAJobIsSafeAndReadsBack(t *testing.T) { checkVariants(t, "job.json", checkJob) }

func TestWhateverIsReadAsAJournalIsSafeAndReadsBack(t *testing.T) {
	checkVariants(t, "journal.json", checkJournal)
}

func TestFileTornAtAnyByteIsRefused(t *testing.T) {
	for name, check := range map[string]func(*testing.T, []byte) bool{"job.json": checkJob, "journal.json": checkJournal} {
		for _, whole := range stored(t, name) {
			for size := range len(bytes.TrimSpace(whole)) {
				// A file system may also have saved the file's length, but not its last blocks.
				const block = 512
				if check(t, whole[:size]) || (size%block == 0 && check(t, slices.Concat(whole[:size], make([]byte, len(whole)-size)))) {
					t.Fatalf("this start of a %s was read: %s", name, whole[:size])
				}
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(strings.Replace(storedJob, "https://", "https://user:secret@", 1)))
	for _, seed := range stored(f, "job.json") {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) { checkJob(t, data) })
}

func FuzzParseJournal(f *testing.F) {
	for _, seed := range stored(f, "journal.json") {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) { checkJournal(t, data) })
}
