package pod

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
)

// requestTimeout bounds a few requests in a row. It leaves room for admission webhooks.
const requestTimeout = 30 * time.Second

type coreAPI = corev1client.CoreV1Interface

func connect(cluster *rest.Config) (coreAPI, error) {
	config := rest.CopyConfig(cluster)
	// A timeout of the client's would cut watches and logs short. Each request has its own.
	config.Timeout = 0
	// Requests go one after another, with pauses between retries, so throttling would only delay the start.
	config.QPS, config.RateLimiter = -1, nil
	api, err := corev1client.NewForConfig(config)
	return api, errors.Wrap(err, "failed to make a client for the workload cluster")
}

// persist repeats requests until they succeed, the API server has kept refusing them, or it has been away for
// too long. A *transport.Error from them is final.
func (t timeouts) persist(ctx context.Context, requests func(context.Context) error) error {
	start := time.Now()
	var refusedSince time.Time
	for {
		attempt, cancel := context.WithTimeout(ctx, requestTimeout)
		err := requests(attempt)
		cancel()

		var final *transport.Error
		switch {
		case err == nil || errors.As(err, &final):
			return err
		case !isRefusal(err):
			refusedSince = time.Time{}
		case refusedSince.IsZero():
			refusedSince = time.Now()
		case time.Since(refusedSince) >= t.refusal:
			return failed(transport.PodRefused, err)
		}
		if time.Since(start) >= t.outage || !pause(ctx, t.retry) {
			return failed(transport.Unreachable, err)
		}
	}
}

// isRefusal tells an API server that says no from one that cannot answer.
func isRefusal(err error) bool {
	var answer apierrors.APIStatus
	if !errors.As(err, &answer) {
		return false
	}
	switch status := answer.Status(); status.Code {
	case http.StatusUnauthorized, http.StatusRequestTimeout, http.StatusTooManyRequests:
		return false
	case http.StatusInternalServerError:
		// Only the text tells a broken admission webhook from a missing etcd.
		return strings.Contains(status.Message, "webhook")
	default:
		return status.Code >= http.StatusBadRequest && status.Code < http.StatusInternalServerError
	}
}

// pause returns false if the context ends first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// send returns false if the context ends first.
func send[T any](ctx context.Context, to chan<- T, value T) bool {
	select {
	case <-ctx.Done():
		return false
	case to <- value:
		return true
	}
}
