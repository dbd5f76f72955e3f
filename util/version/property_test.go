package version_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// safePattern is what neither a path, a shell nor a flag parser reads anything into. It leaves room for a prefix
// and a suffix within a file name's 255 bytes.
var safePattern = regexp.MustCompile(`^v[0-9][A-Za-z0-9.+-]{0,126}$`)

// checkParse holds for any text at all.
func checkParse(t *testing.T, text string) {
	t.Helper()
	if minor, ok := version.ParseMinor(text); ok && minor.String() != fmt.Sprintf("v%d.%d.0", minor.Major(), minor.Minor()) {
		t.Fatalf("ParseMinor(%q) = %s, which is not a minor's first release", text, minor)
	}
	v, err := version.Parse(text)
	if (err != nil) != v.IsZero() {
		t.Fatalf("Parse(%q) = %s, %v; want either a version or an error", text, v, err)
	}
	if err != nil {
		return
	}
	if !safePattern.MatchString(v.String()) {
		t.Fatalf("Parse(%q) = %s, which is not safe as a file name or an argument", text, v)
	}
	if !strings.HasSuffix(strings.TrimSpace(text), v.String()[1:]) {
		t.Fatalf("Parse(%q) = %s, which is not what was typed", text, v)
	}
	if again, err := version.Parse(v.String()); err != nil || !again.Equal(v) || again.Compare(v) != 0 || !again.Satisfies(v) {
		t.Fatalf("%s reads back as %s, %v", v, again, err)
	}
	if _, ok := version.ParseMinor(text); ok {
		t.Fatalf("%q is both a version and a minor", text)
	}
}

// checkOrder holds for any three versions. The order is total but for unrelated builds of one release, of which
// neither is older.
func checkOrder(t *testing.T, a, b, c version.Version) {
	t.Helper()
	ab, bc, ac := a.Compare(b), b.Compare(c), a.Compare(c)
	switch {
	case ab < -1 || ab > 1 || ab != -b.Compare(a):
		t.Fatalf("%s compares to %s as %d, and the other way as %d", a, b, ab, b.Compare(a))
	case ab != 0 && ab == bc && ac != ab:
		t.Fatalf("%s, %s and %s are in order, but the first compares to the last as %d", a, b, c, ac)
	case ab == 0 && release(a) != release(b):
		t.Fatalf("neither %s nor %s is older", a, b)
	case ab == 0 && release(b) != release(c) && ac != bc:
		t.Fatalf("%s and %s are builds of one release, but lie on different sides of %s", a, b, c)
	case a.Major() == b.Major() && a.Minor() < b.Minor() && ab != -1:
		t.Fatalf("%s is not older than %s", a, b)
	case a.Satisfies(b) && (ab != 0 || !a.SameMinor(b)):
		t.Fatalf("%s satisfies %s, but is another release", a, b)
	}
}

// release returns what is left of a version without a vendor's suffixes.
func release(v version.Version) string {
	text, _, _ := strings.Cut(v.String(), "+")
	if !v.Preview() {
		text, _, _ = strings.Cut(text, "-")
	}
	return text
}

func pick(random *rand.Rand, choices ...string) string { return choices[random.IntN(len(choices))] }

// randomVersion draws from few numbers, so that two versions often differ in their suffixes alone.
func randomVersion(random *rand.Rand) string {
	n := func() string { return pick(random, "1", "9", "10") }
	return "v1." + pick(random, "9", "34") + "." + pick(random, "0", "10") +
		pick(random, "", "", "-alpha."+n(), "-rc."+n(), "-eks-1-"+n(), "-gke."+n(), "-eks-"+n()+"ab"+n()) +
		pick(random, "", "", "+rke2r"+n(), "+vendor.0"+n(), "+"+n()+"ab"+n())
}

func TestWhateverParsesIsSafeAndReadsBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 20000 {
		text := randomVersion(random)
		for range random.IntN(3) {
			from := random.IntN(len(text) + 1)
			to := from + random.IntN(len(text)-from+1)/2
			slip := pick(random, "", "v", "0", ".", "-", "+", "_", " ", "\n", "\x00", "/..", "$(", "\u0663", "\xff", strings.Repeat("9", 20), strings.Repeat("a", 300))
			text = text[:from] + slip + text[to:]
		}
		checkParse(t, text)
	}
}

func TestOrderIsConsistent(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func() version.Version { return version.MustParse(randomVersion(random)) }
	for range 20000 {
		checkOrder(t, draw(), draw(), draw())
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"v1.34.3", " 1.34\n", "V1.35.0-rc.1", "v1.29.4-eks-1-29-4", "v1.34.3+rke2r1", "v1.34.3/.."} {
		f.Add(seed)
	}
	f.Fuzz(checkParse)
}

func FuzzCompare(f *testing.F) {
	f.Add("v1.9.0", "v1.34.0-rc.1", "v1.34.0")
	f.Add("v1.34.3-eks-1-9", "v1.34.3", "v1.34.3-eks-1-10")
	f.Add("v1.34.3+rke2r1", "v1.34.3+rke2r02", "v1.34.3-rc.1+rke2r3")
	f.Fuzz(func(t *testing.T, first, second, third string) {
		a, errA := version.Parse(first)
		b, errB := version.Parse(second)
		c, errC := version.Parse(third)
		if errA == nil && errB == nil && errC == nil {
			checkOrder(t, a, b, c)
		}
	})
}
