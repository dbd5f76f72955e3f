package cli

import (
	"slices"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// tail is the end of what was printed of a log that is seen only through a sliding window.
type tail []string

// news returns the window's lines that were not printed yet, and whether it has left the last of those behind. Lines
// have neither numbers nor times, so the longest overlap is taken for the true one.
func (t *tail) news(window []string) (lines []string, gap bool) {
	printed := *t
	overlap := min(len(window), len(printed))
	for overlap > 0 && !slices.Equal(window[:overlap], printed[len(printed)-overlap:]) {
		overlap--
	}
	if overlap == 0 && len(printed) > 0 {
		// A window may also go back, as when a manager that has restarted follows the job anew, or begin earlier.
		if indexOf(window, printed) >= 0 {
			return nil, false
		} else if start := indexOf(printed, window); start >= 0 {
			overlap = start + len(printed)
		}
	}
	*t = slices.Concat(printed[max(len(printed)-4*job.MaxLogLines, 0):], window[overlap:])
	return window[overlap:], overlap == 0 && len(printed) > 0
}

func indexOf(part, whole []string) int {
	for start := 0; start+len(part) <= len(whole); start++ {
		if slices.Equal(part, whole[start:start+len(part)]) {
			return start
		}
	}
	return -1
}
