package capi

import (
	"context"
	"strings"

	"github.com/pkg/errors"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// Request is a version annotation on a Cluster or on its infrastructure cluster.
type Request struct {
	// Version is in canonical form if it is a version, and otherwise as typed.
	Version    string
	Annotation string
	On         client.Object
}

// maxRequestLength keeps nonsense of any length within what a ClusterUpgrade's spec.version takes.
const maxRequestLength = 128

// Requests returns the version annotations on the Cluster and on its infrastructure cluster. further names
// annotations that count as ours.
func Requests(ctx context.Context, c client.Client, cluster *clusterv1.Cluster, further []string) ([]Request, error) {
	infra, err := infrastructureCluster(ctx, c, cluster)
	if err != nil {
		return nil, err
	}
	objects := []client.Object{cluster}
	if infra != nil {
		objects = append(objects, infra)
	}

	var requests []Request
	for _, object := range objects {
		for _, annotation := range append([]string{inplacev1.VersionAnnotation}, further...) {
			if text, found := object.GetAnnotations()[annotation]; found {
				requests = append(requests, Request{Version: Canonical(text), Annotation: annotation, On: object})
			}
		}
	}
	return requests, nil
}

// Canonical returns the form in which requests are compared.
func Canonical(text string) string {
	if parsed, err := version.Parse(text); err == nil {
		text = parsed.String()
	} else if minor, isMinor := version.ParseMinor(text); isMinor {
		text = strings.TrimSuffix(minor.String(), ".0")
	}
	if len(text) > maxRequestLength {
		// The dots keep what is left from being a version that nobody asked for.
		return strings.ToValidUTF8(text[:maxRequestLength-3], "") + "..."
	}
	return text
}

// Applied reports whether a field manager such as Flux applies the annotation, and so would put it back.
func (r Request) Applied() bool {
	return len(Appliers(r.On, "metadata", "annotations", r.Annotation)) > 0
}

// Fulfil removes the annotation, unless it is applied.
func (r Request) Fulfil(ctx context.Context, c client.Client) error {
	if r.Applied() {
		return nil
	}
	return errors.Wrapf(update(ctx, c, r.On, func() {
		delete(r.On.GetAnnotations(), r.Annotation)
	}), "removing the annotation from %s", ID(r.On))
}
