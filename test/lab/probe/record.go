package probe

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// patience is the longest wait for a success that is not yet an outage.
const patience = time.Second

// Sample is what became of one request.
type Sample struct {
	Kind string
	// Start and End span both tries.
	Start, End time.Time
	// Retried is the error of the first try, if there was a second.
	Retried error
	// Err is the error of the last try.
	Err error
}

// Span returns the time that the request was under way.
func (s Sample) Span() Span { return Span{Start: s.Start, End: s.End} }

func (s Sample) String() string {
	outcome := "succeeded"
	if s.Err != nil {
		outcome = s.Err.Error()
	}
	if s.Retried != nil {
		outcome = fmt.Sprintf("%v; retried: %s", s.Retried, outcome)
	}
	return fmt.Sprintf("%s %s: %s", s.Span(), s.Kind, outcome)
}

// Record holds samples in the order of their starts.
type Record []Sample

// Where returns the samples that match.
func (r Record) Where(match func(Sample) bool) Record {
	return slices.DeleteFunc(slices.Clone(r), func(s Sample) bool { return !match(s) })
}

// Failed returns the requests whose last try failed.
func (r Record) Failed() Record { return r.Where(func(s Sample) bool { return s.Err != nil }) }

// Retried returns the requests that succeeded only at their second try.
func (r Record) Retried() Record {
	return r.Where(func(s Sample) bool { return s.Retried != nil && s.Err == nil })
}

// Outages returns the spans in which some kind of request had no success. One lasts from the start of a request
// until that or a later one of its kind succeeds, and counts if the request failed or the wait exceeds a second.
// So a service that hangs is out although a retry may save every request, and so is one that serves only reads, or
// only the connections that it has.
func (r Record) Outages() Spans {
	var end time.Time
	for _, s := range r {
		end = later(end, s.End)
	}
	var outages Spans
	nextSuccess := map[string]time.Time{}
	for _, s := range slices.Backward(r) {
		next, found := nextSuccess[s.Kind]
		if !found {
			next = end
		}
		if s.Err == nil && s.End.Before(next) {
			next = s.End
		}
		nextSuccess[s.Kind] = next
		if wait := (Span{Start: s.Start, End: next}); s.Err != nil || wait.Duration() > patience {
			outages = append(outages, wait)
		}
	}
	return outages.merged()
}

// Summary returns the record's figures in one line.
func (r Record) Summary() string {
	outages := r.Outages()
	return fmt.Sprintf("%d requests, %d failed, %d needed their retry; %d outages, the longest %s, %s in all",
		len(r), len(r.Failed()), len(r.Retried()), len(outages), outages.Longest().Round(time.Millisecond), outages.Total().Round(time.Millisecond))
}

// String returns a line for each sample.
func (r Record) String() string {
	var lines strings.Builder
	for _, s := range r {
		fmt.Fprintln(&lines, s)
	}
	return lines.String()
}
