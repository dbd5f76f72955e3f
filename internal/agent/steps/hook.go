package steps

import (
	"context"
	"path"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/hook"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/tail"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// hookSteps ask nothing of the node but that it is the right one: a hook may be what stops or repairs its kubelet.
func (w *Work) hookSteps() []Step {
	w.facts = &job.Facts{Architecture: w.host.Architecture(), Versions: map[string]string{}}
	return []Step{
		{Name: "CheckIdentity", Run: func(context.Context) error { return w.node.CheckIdentity() }},
		{Name: "RunScript", Run: w.runScript},
	}
}

func (w *Work) runScript(ctx context.Context) error {
	output := &tail.Writer{Each: func(line string) { w.log.Printf("> %s", line) }}
	err := hook.Run(ctx, w.host, w.job, path.Join(scratchDir, "hook"), output)
	w.output = output.Lines()
	return err
}

// Output returns the end of what a hook's script has printed in this run of the job.
func (w *Work) Output() []string { return w.output }
