package node

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pkg/errors"
)

// probe is one of the kubelet's probes of a container.
type probe struct {
	HTTPGet *struct {
		Scheme, Host, Path string
		// Port is a number, or from kubeadm 1.34 the name of one of the container's ports.
		Port any
	}
}

// probeURLs returns where the kubelet probes the container, and whether those are all its probes: a patch may have
// it use other means.
func (c containerSpec) probeURLs() (urls []string, all bool) {
	all = true
	for _, p := range []*probe{c.ReadinessProbe, c.LivenessProbe, c.StartupProbe} {
		switch {
		case p == nil:
		case p.HTTPGet == nil:
			all = false
		case !slices.Contains(urls, c.urlOf(p)):
			urls = append(urls, c.urlOf(p))
		}
	}
	return urls, all && len(urls) > 0
}

func (c containerSpec) urlOf(p *probe) string {
	get := p.HTTPGet
	port := fmt.Sprint(get.Port)
	for _, named := range c.Ports {
		if named.Name == port {
			port = fmt.Sprint(named.ContainerPort)
		}
	}
	return strings.ToLower(cmp.Or(get.Scheme, "http")) + "://" + localAddress(get.Host, port) + get.Path
}

// probe makes the kubelet's HTTP probes of a container.
func (n Node) probe(ctx context.Context, container containerSpec) error {
	urls, _ := container.probeURLs()
	for _, url := range urls {
		if err := n.getLocal(ctx, url, nil); err != nil {
			return errors.Wrapf(err, "%s is not healthy", container.Name)
		}
	}
	return nil
}

// HasHTTPProbes reports whether CheckComponent learns as much as the kubelet's probes do.
func (n Node) HasHTTPProbes(component string) (bool, error) {
	manifest, err := n.manifest(component)
	_, all := manifest.probeURLs()
	return all, err
}

// CheckComponent fails unless one of the Components passes the HTTP probes in its manifest.
func (n Node) CheckComponent(ctx context.Context, component string) error {
	manifest, err := n.manifest(component)
	if err != nil {
		return err
	}
	return n.probe(ctx, manifest)
}
