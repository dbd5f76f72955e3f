package pretend

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
)

const (
	apiEndpoint      = "cluster.invalid:6443"
	localAPIEndpoint = "192.0.2.1:6443"
	adminName        = "kubernetes-admin"
	adminKubeconfig  = "/etc/kubernetes/admin.conf"

	// minStallTimeout keeps a busy test machine from passing for a stalled mirror.
	minStallTimeout = 2 * time.Second
)

type object = map[string]any

// network answers for the machine's own servers and its cluster. Only other requests, for a mirror, are really sent.
type network struct {
	process *process
	options host.HTTPOptions
}

func (n network) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := n.process.life.Err(); err != nil {
		return nil, err
	}
	m := n.process.machine
	if n.options.TLS == nil {
		// The environment's proxy is that of whoever runs the test, and none of the machine's.
		options := n.options
		options.UseProxy, options.StallTimeout = false, max(options.StallTimeout/m.options.Speed, minStallTimeout)
		return host.Local().HTTP(options).RoundTrip(request)
	}

	if err := m.handshake(request.URL.Host, n.options.TLS); err != nil {
		return nil, err
	}
	user, lapsed := "", false
	if certificates := n.options.TLS.Certificates; len(certificates) > 0 {
		user, lapsed = certificates[0].Leaf.Subject.CommonName, expired(certificates[0].Leaf)
	}
	code, body, err := http.StatusUnauthorized, any(nil), error(nil)
	if !lapsed {
		if code, body, err = m.serve(request, user); err != nil {
			return nil, err
		}
	}
	recorder := httptest.NewRecorder()
	recorder.WriteHeader(code)
	if err := json.NewEncoder(recorder).Encode(body); err != nil {
		return nil, err
	}
	return recorder.Result(), nil
}

func refused(address string) error { return fmt.Errorf("dial tcp %s: connection refused", address) }

func (p *process) HasAddress(context.Context, string) (has bool, _ error) {
	p.machine.locked(func() { has = p.machine.kubelet.hasAddress })
	return has, nil
}

func (m *Machine) serve(request *http.Request, user string) (code int, body any, err error) {
	if err := m.settle(); err != nil {
		return 0, nil, err
	}
	switch url := request.URL; {
	case url.Host == apiEndpoint, url.Host == localAPIEndpoint:
		return m.serveAPI(request)
	case url.Port() == "2380":
		return m.serveEtcdPeer(request)
	case url.Port() == "2379":
		return m.serveEtcd(request)
	case url.String() == "http://127.0.0.1:10248/healthz" && m.probeKubelet():
		return http.StatusOK, nil, nil
	case url.String() == "https://127.0.0.1:10250/pods" && user != adminName:
		return http.StatusForbidden, nil, nil
	case url.String() == "https://127.0.0.1:10250/pods":
		return http.StatusOK, m.kubeletPods(), nil
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	for component, port := range componentPorts {
		switch {
		case request.URL.String() != "https://127.0.0.1:"+port+"/livez":
		case m.kubelet.healthy(component):
			return http.StatusOK, nil, nil
		case m.kubelet.running(component):
			return http.StatusInternalServerError, nil, nil
		}
	}
	return 0, nil, refused(request.URL.Host)
}

// serveConfigMap understands only a patch that replaces all data.
func (m *Machine) serveConfigMap(request *http.Request, name string) (code int, body object, err error) {
	if request.Method == http.MethodPatch {
		var patch []struct {
			Op, Path string
			Value    map[string]string
		}
		if err := json.NewDecoder(request.Body).Decode(&patch); err != nil {
			return 0, nil, err
		}
		if len(patch) != 1 || patch[0].Op != "add" || patch[0].Path != "/data" {
			return http.StatusBadRequest, nil, nil
		}
		return http.StatusOK, nil, m.options.Cluster.SetConfigMap(request.Context(), name, patch[0].Value)
	}
	data, err := m.options.Cluster.ConfigMap(request.Context(), name)
	if data == nil {
		return http.StatusNotFound, nil, err
	}
	return http.StatusOK, object{"data": data}, nil
}

func (m *Machine) serveAPI(request *http.Request) (code int, body object, err error) {
	var away bool
	m.locked(func() {
		// A node with etcd's only member has the only API server too.
		k := &m.kubelet
		_, hasEtcd := m.readEtcd()
		away = k.apiAway || m.etcdIsCutOff() || (hasEtcd == nil && len(k.etcd.peers) == 0 && (!k.running("etcd") || !k.running("kube-apiserver")))
	})
	if away {
		return 0, nil, refused(apiEndpoint)
	}
	if name, ok := strings.CutPrefix(request.URL.Path, "/api/v1/namespaces/kube-system/configmaps/"); ok {
		return m.serveConfigMap(request, name)
	}
	if request.URL.Path == "/apis/apps/v1/namespaces/kube-system/deployments/coredns" && request.Method == http.MethodGet {
		config, err := m.clusterConfiguration(request.Context())
		containers := []object{{"name": "coredns", "image": config.coreDNSImage()}}
		return http.StatusOK, object{"spec": object{"template": object{"spec": object{"containers": containers}}}}, err
	}
	if request.URL.Path == "/api/v1/namespaces/kube-system/pods" {
		if request.URL.Query().Get("fieldSelector") == "spec.nodeName="+m.options.Name {
			return http.StatusOK, m.mirrorPods(), nil
		}
		return http.StatusOK, m.otherAPIServers(), nil
	}
	if request.URL.Path != "/api/v1/nodes/"+m.options.Name {
		return http.StatusNotFound, nil, nil
	}
	var reported Status
	annotations := object{}
	m.locked(func() {
		reported = m.kubelet.reported
		// The only patch that an agent makes puts the annotation back.
		if m.kubeadm.socketMoved = m.kubeadm.socketMoved && request.Method != http.MethodPatch; !m.kubeadm.socketMoved {
			annotations["kubeadm.alpha.kubernetes.io/cri-socket"] = "unix:///run/containerd/containerd.sock"
		}
	})
	ready := object{"type": "Ready", "status": "True"}
	if !reported.Ready {
		ready = object{"type": "Ready", "status": "False", "message": "container runtime network not ready"}
	}
	return http.StatusOK, object{
		"metadata": object{"annotations": annotations},
		"status":   object{"nodeInfo": object{"kubeletVersion": reported.KubeletVersion, "bootID": m.reportedBoot()}, "conditions": []object{ready}},
	}, nil
}

// mirrorPods are none while the kubelet backs off.
func (m *Machine) mirrorPods() object {
	m.mu.Lock()
	defer m.mu.Unlock()
	var pods []object
	for _, p := range m.kubelet.pods {
		if !m.kubelet.backsOff {
			pods = append(pods, object{"metadata": object{"annotations": object{"kubernetes.io/config.mirror": p.uid}}})
		}
	}
	return object{"items": pods}
}

// otherAPIServers knows only of those beside etcd's other members.
func (m *Machine) otherAPIServers() object {
	m.mu.Lock()
	defer m.mu.Unlock()
	var pods []object
	for _, peer := range m.kubelet.etcd.peers {
		pods = append(pods, object{"spec": object{"containers": []object{{"name": "kube-apiserver", "image": "kube-apiserver:" + peer.Version}}}})
	}
	return object{"items": pods}
}
