package equivalence

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
)

// state is what a cluster is like, as a text for each of its parts, such as "cp1 /etc/kubernetes/admin.conf mode".
type state map[string]string

// differences describes each part that is not the same in both states.
func differences(a, b state) []string {
	both := state{}
	maps.Copy(both, a)
	maps.Copy(both, b)
	var found []string
	for _, part := range slices.Sorted(maps.Keys(both)) {
		textA, inA := a[part]
		textB, inB := b[part]
		switch {
		case !inA:
			found = append(found, fmt.Sprintf("%s is only in the second:\n%s", part, textB))
		case !inB:
			found = append(found, fmt.Sprintf("%s is only in the first:\n%s", part, textA))
		case textA != textB:
			found = append(found, fmt.Sprintf("%s differs (-first +second):\n%s", part, cmp.Diff(strings.Split(textA, "\n"), strings.Split(textB, "\n"))))
		}
	}
	return found
}

// identity holds what no two clusters can share, such as a node's address, each with the name that stands for it.
// It has exact values and no patterns, so that an address in the wrong place still shows.
type identity map[string]string

// etcdMembers are listed in the order of their IDs, which are random.
var etcdMembers = regexp.MustCompile(`--initial-cluster=\S+`)

// removeFrom returns the state as any copy of the cluster would have it.
func (i identity) removeFrom(s state) state {
	// A provider ID holds the namespace, so the longer value goes first.
	values := slices.SortedFunc(maps.Keys(i), func(a, b string) int { return len(b) - len(a) })
	for n, value := range values {
		values[n] = regexp.QuoteMeta(value)
	}
	anyValue := regexp.MustCompile(`\b(` + strings.Join(values, "|") + `)\b`)

	common := state{}
	for part, text := range s {
		text = anyValue.ReplaceAllStringFunc(text, func(value string) string { return "<" + i[value] + ">" })
		common[part] = etcdMembers.ReplaceAllStringFunc(text, func(flag string) string {
			name, members, _ := strings.Cut(flag, "=")
			return name + "=" + strings.Join(slices.Sorted(strings.SplitSeq(members, ",")), ",")
		})
	}
	return common
}

// observation is a cluster at one moment.
type observation struct {
	state state
	// credentials holds the certificates and keys themselves, by part. The state only describes them.
	credentials map[string]string
}

func newObservation() observation {
	return observation{state: state{}, credentials: map[string]string{}}
}

// since returns the state, with a part for each credential that was there before and is now another.
func (o observation) since(before observation) state {
	s := maps.Clone(o.state)
	for part, credential := range o.credentials {
		if old, existed := before.credentials[part]; existed && old != credential {
			s[part+" renewal"] = "renewed by this hop"
		}
	}
	return s
}
