//go:build e2e && e2efull

package equivalence

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pkg/errors"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"
)

var components = []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"}

// archiveScript takes whole directories, so that a file that only one method leaves behind shows. It leaves out
// kubeadm's backups, and the kubelet's earlier client certificates, which are named after their time.
const archiveScript = `cd / && tar --create --dereference --hard-dereference --exclude=etc/kubernetes/tmp --exclude='kubelet-client-2*' \
	etc/kubernetes etc/default/kubelet etc/systemd/system/kubelet.service* var/lib/kubelet/pki var/lib/kubelet/*.yaml var/lib/kubelet/*.env`

func (c *clusterCopy) observeNode(ctx context.Context, o observation, node string) error {
	archive, err := c.Exec(ctx, node, "sh", "-c", archiveScript)
	if err != nil {
		return err
	}
	if err := o.addFiles(node, strings.NewReader(archive)); err != nil {
		return err
	}

	scripts := map[string]string{
		"binaries":         "stat --format='%n %A %u:%g' /usr/bin/kube* && sha256sum /usr/bin/kube*",
		"etcd's directory": "stat --format='%A %u:%g' /var/lib/etcd",
		"kubelet's unit":   "systemctl show kubelet --property=ActiveState,UnitFileState,DropInPaths,Restart | sort",
	}
	for _, program := range append([]string{"kubelet"}, components...) {
		scripts[program+" command line"] = `tr '\0' '\n' </proc/"$(pidof ` + program + `)"/cmdline`
	}
	for name, script := range scripts {
		if o.state[node+" "+name], err = c.Exec(ctx, node, "sh", "-c", script); err != nil {
			return err
		}
	}
	return c.observeKubelet(ctx, o, node)
}

var requestedHost = regexp.MustCompile(`(?m)^rest_client_requests_total\{.*host="([^"]+)"`)

// observeKubelet asks the kubelet what it runs with. That is not what its files say if they changed after its start.
func (c *clusterCopy) observeKubelet(ctx context.Context, o observation, node string) error {
	clients, err := kubernetes.NewForConfig(c.WorkloadConfig)
	if err != nil {
		return errors.WithStack(err)
	}
	get := func(page string) ([]byte, error) {
		body, err := clients.CoreV1().RESTClient().Get().AbsPath("/api/v1/nodes", node, "proxy", page).DoRaw(ctx)
		return body, errors.Wrapf(err, "reading /%s of the kubelet on %s", page, node)
	}

	config, err := get("configz")
	if err != nil {
		return err
	}
	if config, err = yaml.JSONToYAML(config); err != nil {
		return errors.Wrapf(err, "reading /configz of the kubelet on %s", node)
	}
	o.state[node+" kubelet /configz"] = string(config)

	metrics, err := get("metrics")
	if err != nil {
		return err
	}
	servers := map[string]bool{}
	for _, match := range requestedHost.FindAllSubmatch(metrics, -1) {
		servers[string(match[1])] = true
	}
	if len(servers) == 0 {
		return errors.Errorf("the metrics of the kubelet on %s name no API server", node)
	}
	o.state[node+" kubelet's API server"] = strings.Join(slices.Sorted(maps.Keys(servers)), "\n")
	return nil
}

var (
	containerCreated = regexp.MustCompile(`ContainerMetadata\{Name:([^,]+),.*returns container id \\"(\w+)`)
	containerStarted = regexp.MustCompile(`StartContainer for \\"(\w+)\\" returns successfully`)
)

// containerStarts counts by the containers' names. It reads containerd's log, since the kubelet removes containers
// that have ended, and counts anew for each pod.
func (c *clusterCopy) containerStarts(ctx context.Context, node string, since time.Time) (map[string]int, error) {
	log, err := c.Exec(ctx, node, "journalctl", "--unit=containerd", "--output=cat", "--since=@"+strconv.FormatInt(since.Unix(), 10))
	if err != nil {
		return nil, err
	}
	names, starts := map[string]string{}, map[string]int{}
	for _, match := range containerCreated.FindAllStringSubmatch(log, -1) {
		names[match[2]] = match[1]
	}
	for _, match := range containerStarted.FindAllStringSubmatch(log, -1) {
		starts[names[match[1]]]++
	}
	return starts, nil
}
