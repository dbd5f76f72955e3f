package node

import (
	"bufio"
	"context"
	"os"
	"strings"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/systemd"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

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
	log, _ := systemd.LastWords(ctx, n.Host, KubeletUnit, job.MaxComponentLogLines) // It is worth naming even without.
	return &Trouble{Component: string(Kubelet), Log: log}
}

// ComponentTrouble returns nil if one of the Components answers its probe, or if that cannot be found out.
func (n Node) ComponentTrouble(ctx context.Context, component string) *Trouble {
	manifest, err := n.manifest(component)
	if err != nil || manifest.healthURL() == "" || n.getLocal(ctx, manifest.healthURL(), nil) == nil || ctx.Err() != nil {
		return nil
	}
	trouble := &Trouble{Component: component}
	runtime, _, err := n.Runtime(ctx)
	if err != nil {
		return trouble
	}
	defer runtime.Close()
	if run, _ := runtime.LastRun(ctx, systemNamespace, component+"-"+n.Name, component); run != nil {
		trouble.Restarts, trouble.Log = run.Restarts, n.lastLines(run.LogFile)
		if len(trouble.Log) == 0 && run.Message != "" {
			trouble.Log = []string{run.Message}
		}
	}
	return trouble
}

// lastLines returns as much of the end of a container's log as can be read. The kubelet keeps such files small.
func (n Node) lastLines(logFile string) []string {
	file, err := n.Host.OpenFile(logFile, os.O_RDONLY, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	var lines []string
	for scanner := bufio.NewScanner(file); scanner.Scan(); {
		// A time, a stream and a tag come before the text.
		if fields := strings.SplitN(scanner.Text(), " ", 4); len(fields) == 4 && strings.TrimSpace(fields[3]) != "" {
			lines = append(lines[max(0, len(lines)+1-job.MaxComponentLogLines):], fields[3])
		}
	}
	return lines
}
