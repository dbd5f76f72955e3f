package probe

import (
	"fmt"
	"slices"
	"time"
)

// Span is a stretch of time.
type Span struct{ Start, End time.Time }

// Duration returns its length.
func (s Span) Duration() time.Duration { return s.End.Sub(s.Start) }

// Overlaps says whether two spans have an instant in common.
func (s Span) Overlaps(other Span) bool {
	return !s.Start.After(other.End) && !other.Start.After(s.End)
}

func (s Span) String() string {
	return fmt.Sprintf("%s +%s", s.Start.Format(time.TimeOnly+".000"), s.Duration().Round(time.Millisecond))
}

// Spans are in order, and do not overlap.
type Spans []Span

// Longest returns the length of the longest span, or zero.
func (s Spans) Longest() (longest time.Duration) {
	for _, span := range s {
		longest = max(longest, span.Duration())
	}
	return longest
}

// Total returns the sum of the spans' lengths.
func (s Spans) Total() (total time.Duration) {
	for _, span := range s {
		total += span.Duration()
	}
	return total
}

func (s Spans) merged() (merged Spans) {
	for _, span := range slices.SortedFunc(slices.Values(s), func(a, b Span) int { return a.Start.Compare(b.Start) }) {
		if last := len(merged) - 1; last >= 0 && merged[last].Overlaps(span) {
			merged[last].End = later(merged[last].End, span.End)
		} else {
			merged = append(merged, span)
		}
	}
	return merged
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
