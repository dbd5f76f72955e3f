package workload

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/pkg/errors"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/cluster-api/controlplane/kubeadm/pkg/proxy"
)

const (
	deprecatedAPIsGauge = "apiserver_requested_deprecated_apis"

	// Most of the metrics are histograms, which grow with the number of CRDs. Only the gauge is kept.
	maxMetricsBytes, maxGaugeBytes = 256 << 20, 1 << 20
	metricsTimeout                 = 15 * time.Second

	// endpointAnnotation is where kubeadm notes an API server's address and port on its pod.
	endpointAnnotation = "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint"
)

// DeprecatedAPI is a resource in a version that Kubernetes will stop serving.
type DeprecatedAPI struct {
	Group, Version, Resource string

	// RemovedIn is a minor such as 1.32, or empty if none is planned.
	RemovedIn string
}

// APIUse is what the API servers have been asked for since each of them started.
type APIUse struct {
	Deprecated []DeprecatedAPI

	// Unasked are the Nodes whose API server may have seen more, and Failure says why for one of them.
	Unasked []string
	Failure error
}

// ObserveAPIUse reads the metrics of the API server on each of the control-plane Nodes. Each counts only its
// own requests, and a client stays with one, so the cluster's endpoint is enough only if there is no other.
func (w *Cluster) ObserveAPIUse(ctx context.Context, nodes []string) APIUse {
	var use APIUse
	if len(nodes) > 1 {
		var asking sync.WaitGroup
		answers, failures := make([][]DeprecatedAPI, len(nodes)), make([]error, len(nodes))
		for i, node := range nodes {
			asking.Go(func() { answers[i], failures[i] = w.askAPIServerOn(ctx, node) })
		}
		asking.Wait()
		use.Deprecated, use.Failure = slices.Concat(answers...), cmp.Or(failures...)
		for i, node := range nodes {
			if failures[i] != nil {
				use.Unasked = append(use.Unasked, node)
			}
		}
	}
	if len(nodes) <= 1 || use.Failure != nil {
		answer, err := w.askEndpoint(ctx)
		if use.Deprecated = append(use.Deprecated, answer...); err != nil && len(nodes) <= 1 {
			use.Unasked, use.Failure = nodes, err
		}
	}
	slices.SortFunc(use.Deprecated, func(a, b DeprecatedAPI) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Version, b.Version), cmp.Compare(a.Resource, b.Resource))
	})
	use.Deprecated = slices.Compact(use.Deprecated)
	return use
}

func (w *Cluster) askEndpoint(ctx context.Context) ([]DeprecatedAPI, error) {
	ctx, cancel := context.WithTimeout(ctx, metricsTimeout)
	defer cancel()
	transport, err := rest.TransportFor(w.config)
	if err != nil {
		return nil, errors.Wrap(err, "making a client")
	}
	return w.readMetrics(ctx, transport)
}

// askAPIServerOn goes through a port-forward, as KCP does to see an API server's certificate. The request is the
// same as to the cluster's endpoint, whose name is in every API server's certificate.
func (w *Cluster) askAPIServerOn(ctx context.Context, node string) ([]DeprecatedAPI, error) {
	ctx, cancel := context.WithTimeout(ctx, metricsTimeout)
	defer cancel()
	pod, name := &corev1.Pod{}, "kube-apiserver-"+node
	if err := w.client.Get(ctx, systemObject(name), pod); err != nil {
		return nil, errors.Wrapf(err, "reading Pod kube-system/%s", name)
	}
	_, portText, _ := net.SplitHostPort(pod.Annotations[endpointAnnotation])
	port, err := strconv.Atoi(portText)
	if err != nil {
		return nil, errors.Errorf("Pod kube-system/%s has no port in its annotation %s", name, endpointAnnotation)
	}
	dialer, err := proxy.NewDialer(proxy.Proxy{Kind: "pods", Namespace: metav1.NamespaceSystem, KubeConfig: rest.CopyConfig(w.config), Port: port})
	if err != nil {
		return nil, errors.Wrap(err, "making a port-forward")
	}
	credentials, err := rest.TLSConfigFor(w.config)
	if err != nil {
		return nil, errors.Wrap(err, "making a client")
	}
	transport, err := rest.HTTPWrappersForConfig(w.config, &http.Transport{
		// The context that a Transport dials with has no deadline.
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return dialer.DialContextWithAddr(ctx, name) },
		TLSClientConfig:   credentials,
		DisableKeepAlives: true,
	})
	if err != nil {
		return nil, errors.Wrap(err, "making a client")
	}
	return w.readMetrics(ctx, transport)
}

func (w *Cluster) readMetrics(ctx context.Context, transport http.RoundTripper) ([]DeprecatedAPI, error) {
	server, _, err := rest.DefaultServerUrlFor(w.config)
	if err != nil {
		return nil, errors.WithStack(err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, server.JoinPath("/metrics").String(), http.NoBody)
	if err != nil {
		return nil, errors.WithStack(err)
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, errors.Wrap(err, "reading /metrics")
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, errors.Errorf("reading /metrics: %s", response.Status)
	}
	apis, err := deprecatedAPIsIn(response.Body, maxMetricsBytes)
	return apis, errors.Wrap(err, "reading /metrics")
}

// deprecatedAPIsIn reads up to the end of the gauge, which is absent until such an API is called.
func deprecatedAPIsIn(metrics io.Reader, limit int64) ([]DeprecatedAPI, error) {
	var gauge bytes.Buffer
	limited := &io.LimitedReader{R: metrics, N: limit}
	lines := bufio.NewScanner(limited)
	for lines.Scan() {
		if bytes.HasPrefix(lines.Bytes(), []byte(deprecatedAPIsGauge+"{")) {
			gauge.WriteString(lines.Text() + "\n")
		} else if gauge.Len() > 0 {
			break
		}
		if gauge.Len() > maxGaugeBytes {
			return nil, errors.Errorf("%s is larger than %d bytes", deprecatedAPIsGauge, maxGaugeBytes)
		}
	}
	if err := lines.Err(); err != nil {
		return nil, err
	}
	if limited.N == 0 {
		return nil, errors.Errorf("they are larger than %d bytes", limit)
	}

	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(&gauge)
	if err != nil {
		return nil, err
	}
	var apis []DeprecatedAPI
	for _, metric := range families[deprecatedAPIsGauge].GetMetric() {
		labels := map[string]string{}
		for _, label := range metric.GetLabel() {
			labels[label.GetName()] = label.GetValue()
		}
		apis = append(apis, DeprecatedAPI{Group: labels["group"], Version: labels["version"], Resource: labels["resource"], RemovedIn: labels["removed_release"]})
	}
	return apis, nil
}
