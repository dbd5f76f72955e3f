package steps

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/store"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

const explainTimeout = time.Minute

// Explain describes why a job that has changed the node failed, with the last words of the component at fault.
func (w *Work) Explain(ctx context.Context, cause error) *job.Failure {
	ctx, cancel := context.WithTimeout(ctx, explainTimeout)
	defer cancel()
	explained := failure.Of(cause)
	if explained.Reason != job.Unhealthy && explained.Reason != job.KubeadmFailed {
		return explained
	}
	trouble := w.findTrouble(ctx)
	w.suspect = nil // It says nothing of the rollback.
	if trouble == nil {
		return explained
	}

	verdict := trouble.Component + " does not work"
	for _, line := range trouble.Log {
		explained.Log = append(explained.Log, store.LogLine(line))
	}
	if n := len(explained.Log); n > 0 {
		verdict += fmt.Sprintf(", and last said \"%s\"", strings.TrimSpace(explained.Log[n-1]))
	}
	explained.Reason, explained.Message = job.Unhealthy, failure.Of(fmt.Errorf("%s (%w)", verdict, cause)).Message
	return explained
}

func (w *Work) findTrouble(ctx context.Context) *node.Trouble {
	if trouble := w.node.KubeletTrouble(ctx); trouble != nil {
		return trouble
	}
	if w.suspect != nil || w.job.Role != job.ControlPlane {
		return w.suspect
	}
	for _, component := range node.Components {
		if trouble := w.node.ComponentTrouble(ctx, component); trouble != nil {
			return trouble
		}
	}
	return nil
}
