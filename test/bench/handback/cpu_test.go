//go:build bench

package handback

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"
)

const (
	ticksPerSecond = 100
	// outside is whatever else the machine runs. A round in which it has much is not worth quoting.
	outside = "outside the lab"
)

// cpu is the seconds of processor time that each program has used.
type cpu map[string]float64

// readCPU relies on the lab's PID namespace, in which /proc lists the lab's processes alone.
func readCPU() (cpu, error) {
	machine, err := os.ReadFile("/proc/stat")
	if err != nil {
		return nil, errors.WithStack(err)
	}
	const user, nice, system = 1, 2, 3
	used := cpu{outside: seconds(string(machine), user, nice, system)}

	processes, _ := filepath.Glob("/proc/[0-9]*/stat") // The pattern is well formed.
	for _, path := range processes {
		stat, err := os.ReadFile(path)
		if err != nil {
			continue // It has ended.
		}
		_, rest, _ := strings.Cut(string(stat), "(")
		name, rest, _ := strings.Cut(rest, ") ")
		const utime, stime = 11, 12
		own := seconds(rest, utime, stime)
		used[name] += own
		used[outside] -= own
	}
	return used, nil
}

// seconds adds up the ticks in some fields of a line.
func seconds(line string, fields ...int) (sum float64) {
	all := strings.Fields(line)
	for _, field := range fields {
		ticks, _ := strconv.ParseFloat(all[field], 64) // The kernel writes numbers there.
		sum += ticks / ticksPerSecond
	}
	return sum
}

func (c cpu) since(before cpu) cpu {
	used := cpu{}
	for name := range c {
		used[name] = c[name] - before[name]
	}
	return used
}

func (c cpu) String() string {
	var parts []string
	for _, name := range slices.SortedFunc(maps.Keys(c), func(a, b string) int { return cmp.Compare(c[b], c[a]) }) {
		if c[name] >= 0.1 {
			parts = append(parts, fmt.Sprintf("%s %.1f", name, c[name]))
		}
	}
	return strings.Join(parts, ", ")
}
