package node

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"reflect"
	"strings"

	"github.com/pkg/errors"
)

// Setting is a part of a cluster's object that kubeadm rewrites in an upgrade.
type Setting struct {
	// Object is the path in the API, and Field a JSON pointer into it.
	Object string          `json:"object"`
	Field  string          `json:"field"`
	Value  json.RawMessage `json:"value"`
}

// Settings belong together. The last one shows whether kubeadm has been at them.
type Settings []Setting

// CoreDNS names the add-on's Deployment, container and image.
const CoreDNS = "coredns"

const (
	configMaps = "/api/v1/namespaces/kube-system/configmaps/"
	apps       = "/apis/apps/v1/namespaces/kube-system/"
)

// ClusterSettings are what "kubeadm upgrade apply" may write: its own ConfigMaps, and each add-on by its name.
var ClusterSettings = map[string]Settings{
	"kubeadm":    {{Object: configMaps + "kubelet-config", Field: "/data"}, {Object: configMaps + "kubeadm-config", Field: "/data"}},
	"kube-proxy": {{Object: configMaps + "kube-proxy", Field: "/data"}, {Object: apps + "daemonsets/kube-proxy", Field: "/spec/template"}},
	"coredns":    {{Object: configMaps + "coredns", Field: "/data"}, {Object: apps + "deployments/coredns", Field: "/spec/template"}},
}

// OwnSettings are those of the Node. From 1.34 on kubeadm moves this annotation into a file, and refuses a node
// that has neither.
func (n Node) OwnSettings() Settings {
	return Settings{{Object: "/api/v1/nodes/" + n.Name, Field: "/metadata/annotations/kubeadm.alpha.kubernetes.io~1cri-socket"}}
}

// Read returns the values of those that the cluster has.
func (n Node) Read(ctx context.Context, settings Settings) (Settings, error) {
	var found Settings
	for _, setting := range settings {
		var err error
		if setting.Value, err = n.read(ctx, setting); err != nil && !errors.Is(err, ErrNotFound) {
			return nil, err
		}
		if setting.Value != nil {
			found = append(found, setting)
		}
	}
	return found, nil
}

// read returns nil if the object has no such field.
func (n Node) read(ctx context.Context, setting Setting) (value json.RawMessage, err error) {
	if err := n.getObject(ctx, n.Kubeconfig(), setting.Object, &value); err != nil {
		return nil, err
	}
	for key := range strings.SplitSeq(setting.Field[1:], "/") {
		var fields map[string]json.RawMessage
		if err := json.Unmarshal(value, &fields); err != nil {
			return nil, errors.Wrapf(err, "failed to read %s", setting.Object)
		}
		if value = fields[strings.ReplaceAll(key, "~1", "/")]; value == nil {
			break
		}
	}
	return value, nil
}

// Restore puts settings back if the last of them has changed. An object that has been deleted stays so.
func (n Node) Restore(ctx context.Context, settings Settings) (restored bool, _ error) {
	if len(settings) == 0 {
		return false, nil
	}
	last := settings[len(settings)-1]
	if current, err := n.read(ctx, last); errors.Is(err, ErrNotFound) || (err == nil && sameJSON(current, last.Value)) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	for _, setting := range settings {
		if err := n.write(ctx, setting); err != nil && !errors.Is(err, ErrNotFound) {
			return false, err
		}
	}
	return true, nil
}

func (n Node) write(ctx context.Context, setting Setting) error {
	type operation struct {
		Op    string          `json:"op"`
		Path  string          `json:"path"`
		Value json.RawMessage `json:"value"`
	}
	patch, err := json.Marshal([]operation{{"add", setting.Field, setting.Value}})
	if err != nil {
		return err
	}
	server, options, err := n.cluster(n.Kubeconfig())
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPatch, server+setting.Object, bytes.NewReader(patch))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json-patch+json")
	return n.send(request, options, nil)
}

func sameJSON(a, b json.RawMessage) bool {
	var x, y any
	return json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && reflect.DeepEqual(x, y)
}

// CoreDNSImage returns the one in the add-on's Deployment, or "" if the cluster has none.
func (n Node) CoreDNSImage(ctx context.Context) (string, error) {
	var deployment struct{ Spec struct{ Template pod } }
	if err := n.getObject(ctx, n.Kubeconfig(), apps+"deployments/"+CoreDNS, &deployment); err != nil && !errors.Is(err, ErrNotFound) {
		return "", errors.Wrap(err, "failed to read Deployment kube-system/coredns")
	}
	container, _ := deployment.Spec.Template.container(CoreDNS)
	return container.Image, nil
}
