//go:build bench

package handback

import (
	"fmt"
	"strings"
	"time"
)

// laps is a span of time in named parts. The first only marks its start.
type laps []lap

type lap struct {
	name string
	end  time.Time
	cpu  cpu
}

func newLap(name string, end time.Time) (lap, error) {
	used, err := readCPU()
	return lap{name: name, end: end, cpu: used}, err
}

func (l laps) total() time.Duration { return l[len(l)-1].end.Sub(l[0].end) }

func (l laps) String() string {
	var parts []string
	for i, part := range l[1:] {
		parts = append(parts, fmt.Sprintf("%s %.1f", part.name, part.end.Sub(l[i].end).Seconds()))
	}
	return fmt.Sprintf("%.1f s (%s)\n\tCPU seconds: %s", l.total().Seconds(), strings.Join(parts, ", "), l[len(l)-1].cpu.since(l[0].cpu))
}
