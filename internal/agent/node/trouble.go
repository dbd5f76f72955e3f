package node

import (
	"bufio"
	"context"
	"iter"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/systemd"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// journalLines reach back beyond a stack trace.
const journalLines = 200

// Trouble is a part of the node that does not work, in its own words.
type Trouble struct {
	Component string
	// Restarts is how often it has been started again.
	Restarts int
	// Log is the end of its log, and may be empty.
	Log []string
}

// KubeletTrouble returns nil if the kubelet runs and is healthy.
func (n Node) KubeletTrouble(ctx context.Context) *Trouble {
	if kubelet, err := n.kubelet(ctx); err == nil && n.checkKubelet(ctx, kubelet) == nil {
		return nil
	}
	log, _ := systemd.LastWords(ctx, n.Host, KubeletUnit, journalLines) // It is worth naming even without.
	service, _ := systemd.Show(ctx, n.Host, KubeletUnit)
	return &Trouble{Component: string(Kubelet), Restarts: service.Restarts, Log: lastWords(slices.Values(log))}
}

// ComponentTrouble returns nil if one of the Components answers its probe, or if that cannot be found out.
func (n Node) ComponentTrouble(ctx context.Context, component string) *Trouble {
	manifest, err := n.manifest(component)
	if err != nil || n.probe(ctx, manifest) == nil || ctx.Err() != nil {
		return nil
	}
	runtime, _, err := n.Runtime(ctx)
	if err != nil {
		return &Trouble{Component: component}
	}
	defer runtime.Close()
	return n.lastRun(ctx, runtime, component)
}

func (n Node) lastRun(ctx context.Context, runtime host.Runtime, component string) *Trouble {
	trouble := &Trouble{Component: component}
	run, _ := runtime.LastRun(ctx, systemNamespace, component+"-"+n.Name, component)
	if run == nil {
		return trouble
	}
	trouble.Restarts = run.Restarts
	for _, file := range run.LogFiles {
		if trouble.Log = n.readLog(file); len(trouble.Log) > 0 {
			return trouble
		}
	}
	if run.Message != "" {
		trouble.Log = []string{run.Message}
	}
	return trouble
}

// readLog returns the last words in a container's log, as far as it can be read. The kubelet keeps such files small.
func (n Node) readLog(logFile string) []string {
	file, err := n.Host.OpenFile(logFile, os.O_RDONLY, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	return lastWords(func(yield func(string) bool) {
		for scanner := bufio.NewScanner(file); scanner.Scan(); {
			// A time, a stream and a tag come before the text.
			if fields := strings.SplitN(scanner.Text(), " ", 4); len(fields) == 4 && !yield(fields[3]) {
				return
			}
		}
	})
}

// stackTrace matches the lines that follow a Go program's panic, and would push the panic itself out of view.
var stackTrace = regexp.MustCompile(`^(\s|$|goroutine \d+ |created by |[\w./*()\[\]@-]+\(.*\)$)`)

// secrets matches what a component may log of them: the environment in a container's spec, a login in a URL, and the
// value of anything that is named like one.
var secrets = regexp.MustCompile(`(?i)(&Container\{).*|(://)[^/@\s]+@|((?:password|passwd|secret|token)"?[=:]"?)[^\s",]+`)

func lastWords(log iter.Seq[string]) []string {
	var lines []string
	for line := range log {
		if !stackTrace.MatchString(line) {
			lines = append(lines[max(0, len(lines)+1-job.MaxComponentLogLines):], secrets.ReplaceAllString(line, "$1$2$3***"))
		}
	}
	return lines
}
