//go:build bench

package pace

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

// cost is what the manager has used. Unlike its delays, that depends little on what else the machine does.
type cost struct{ processorSeconds, requests, reconciles float64 }

func readCost(ctx context.Context) (cost, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, lab.ManagerMetricsURL, http.NoBody)
	if err != nil {
		return cost{}, errors.WithStack(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return cost{}, errors.Wrap(err, "asking for the manager's metrics")
	}
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	sum := func(prefix string) (total float64) {
		for line := range strings.Lines(string(metrics)) {
			if fields := strings.Fields(line); strings.HasPrefix(line, prefix) {
				value, _ := strconv.ParseFloat(fields[len(fields)-1], 64) // A sample ends in a number.
				total += value
			}
		}
		return total
	}
	return cost{
		processorSeconds: sum("process_cpu_seconds_total"),
		requests:         sum("rest_client_requests_total"),
		reconciles:       sum(`controller_runtime_reconcile_total{controller="clusterupgrade"`),
	}, errors.Wrap(err, "reading the manager's metrics")
}

func (c cost) since(before cost) cost {
	return cost{c.processorSeconds - before.processorSeconds, c.requests - before.requests, c.reconciles - before.reconciles}
}
