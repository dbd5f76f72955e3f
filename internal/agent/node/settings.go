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

// Setting is a part of a cluster's object that kubeadm rewrites when it upgrades a control-plane node.
type Setting struct {
	// Object is the path in the API, and Field a JSON pointer into it.
	Object string          `json:"object"`
	Field  string          `json:"field"`
	Value  json.RawMessage `json:"value"`
}

// settings are in the order in which they go back: a pod's configuration before the pod.
var settings = []Setting{
	{Object: "/api/v1/namespaces/kube-system/configmaps/kubeadm-config", Field: "/data"},
	{Object: "/api/v1/namespaces/kube-system/configmaps/kubelet-config", Field: "/data"},
	{Object: "/api/v1/namespaces/kube-system/configmaps/kube-proxy", Field: "/data"},
	{Object: "/api/v1/namespaces/kube-system/configmaps/coredns", Field: "/data"},
	{Object: "/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy", Field: "/spec/template"},
	{Object: "/apis/apps/v1/namespaces/kube-system/deployments/coredns", Field: "/spec/template"},
}

// Settings returns those that the cluster has.
func (n Node) Settings(ctx context.Context) ([]Setting, error) {
	var found []Setting
	for _, setting := range settings {
		var err error
		if setting.Value, err = n.read(ctx, setting); err != nil {
			return nil, err
		}
		if setting.Value != nil {
			found = append(found, setting)
		}
	}
	return found, nil
}

// read returns nil if there is no such object or field.
func (n Node) read(ctx context.Context, setting Setting) (value json.RawMessage, err error) {
	if err := n.getObject(ctx, AdminKubeconfig, setting.Object, &value); errors.Is(err, ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	for key := range strings.SplitSeq(setting.Field[1:], "/") {
		var fields map[string]json.RawMessage
		if err := json.Unmarshal(value, &fields); err != nil {
			return nil, errors.Wrapf(err, "failed to read %s", setting.Object)
		}
		if value = fields[key]; value == nil {
			break
		}
	}
	return value, nil
}

// Restore puts a Setting back, unless its object has been deleted. It reports whether there was anything to do.
func (n Node) Restore(ctx context.Context, setting Setting) (bool, error) {
	current, err := n.read(ctx, setting)
	if err != nil || current == nil || sameJSON(current, setting.Value) {
		return false, err
	}
	type operation struct {
		Op    string          `json:"op"`
		Path  string          `json:"path"`
		Value json.RawMessage `json:"value"`
	}
	patch, err := json.Marshal([]operation{{"replace", setting.Field, setting.Value}})
	if err != nil {
		return false, err
	}
	server, options, err := n.cluster(AdminKubeconfig)
	if err != nil {
		return false, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPatch, server+setting.Object, bytes.NewReader(patch))
	if err != nil {
		return false, err
	}
	request.Header.Set("Content-Type", "application/json-patch+json")
	return true, n.send(request, options, nil)
}

func sameJSON(a, b json.RawMessage) bool {
	var x, y any
	return json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && reflect.DeepEqual(x, y)
}
