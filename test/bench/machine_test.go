//go:build bench

package bench

import (
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/bench/report"
)

func hardware() string {
	var kib float64
	_, _ = fmt.Sscan(procField("/proc/meminfo", "MemTotal"), &kib) // The description is for people, who can spot a zero.
	processor := procField("/proc/cpuinfo", "model name")
	return fmt.Sprintf("%d cores (%s) with %.0f GiB", runtime.NumCPU(), strings.TrimSpace(processor+" "+runtime.GOARCH), kib/(1<<20))
}

// procField returns the first value of that name in a file of "name: value" lines, if there is one.
func procField(path, name string) string {
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// machineLoad is that of the host, with whatever runs beside the lab.
type machineLoad struct {
	average float64
	// busy and idle are the processors' ticks since the boot.
	busy, idle float64
}

func readMachineLoad() (machineLoad, error) {
	var average, user, nice, system, idle, ioWait, irq, softIRQ, stolen float64
	if err := scanFile("/proc/loadavg", "%f", &average); err != nil {
		return machineLoad{}, err
	}
	err := scanFile("/proc/stat", "cpu %f %f %f %f %f %f %f %f", &user, &nice, &system, &idle, &ioWait, &irq, &softIRQ, &stolen)
	return machineLoad{average: average, busy: user + nice + system + irq + softIRQ + stolen, idle: idle + ioWait}, err
}

func (l machineLoad) since(before machineLoad) report.Load {
	busy, idle := l.busy-before.busy, l.idle-before.idle
	return report.Load{Before: before.average, After: l.average, Busy: busy / (busy + idle)}
}

func scanFile(path, format string, values ...any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return errors.WithStack(err)
	}
	_, err = fmt.Sscanf(string(text), format, values...)
	return errors.Wrapf(err, "reading %s", path)
}
