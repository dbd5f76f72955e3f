package drift

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// entryKeys name the field by which each list of a Pod knows its entries.
var entryKeys = map[string]string{
	"containers": "name", "initContainers": "name", "env": "name", "volumes": "name",
	"volumeMounts": "mountPath", "ports": "containerPort", "hostAliases": "ip",
}

// podDefaults go by a field's own name, which means the same wherever in a Pod it stands.
var podDefaults = object{
	"dnsPolicy": "ClusterFirst", "restartPolicy": "Always", "schedulerName": "default-scheduler",
	"enableServiceLinks": true, "terminationGracePeriodSeconds": 30,
	"hostIPC": false, "hostNetwork": false, "hostPID": false, "shareProcessNamespace": false,
	"terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File",
	"privileged": false, "readOnlyRootFilesystem": false, "runAsNonRoot": false, "stdin": false, "tty": false,
	"readOnly": false, "mountPropagation": "None", "subPath": "", "type": "", "value": "", "protocol": "TCP", "scheme": "HTTP",
	"initialDelaySeconds": 0, "timeoutSeconds": 1, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 3,
}

// authorityDirs are mounted by kubeadm on a host that has them.
var authorityDirs = []string{
	"/etc/ca-certificates", "/etc/pki/ca-trust", "/etc/pki/tls/certs", "/usr/local/share/ca-certificates", "/usr/share/ca-certificates",
}

var (
	// imageName matches a repository, the version in its tag, a build number as etcd has, and the rest.
	imageName     = regexp.MustCompile(`^([^@]+):v?(\d+\.\d+\.\d+)(?:-\d+\b)?([^/]*)$`)
	proxyVariable = regexp.MustCompile(`(?i)\.env\[[^\]]*_proxy\](\.value)?$`)
	quantity      = regexp.MustCompile(`^([0-9.]+)(m|k|M|G|T|Ki|Mi|Gi|Ti)?$`)
	units         = map[string]float64{"": 1e3, "m": 1, "k": 1e6, "M": 1e9, "G": 1e12, "T": 1e15, "Ki": 1e3 * (1 << 10), "Mi": 1e3 * (1 << 20), "Gi": 1e3 * (1 << 30), "Ti": 1e3 * (1 << 40)}
)

func compareManifests(component string, have, want object) []loss {
	have, want = keyed(have), keyed(want)
	losses := compareFlags(component, takeCommandLine(component, have), takeCommandLine(component, want))
	return append(losses, compare(podSchema{}, "", have, want)...)
}

// keyed returns a copy in which the lists that have names are entries.
func keyed(from object) object {
	to := maps.Clone(from)
	for key, value := range from {
		switch value := value.(type) {
		case object:
			to[key] = keyed(value)
		case []any:
			if entryKeys[key] == "" {
				continue
			}
			named := entries{}
			for _, entry := range value {
				if entry, ok := entry.(object); ok {
					named[text(entry[entryKeys[key]])] = keyed(entry)
				}
			}
			to[key] = named
		}
	}
	return to
}

// container finds a component's container in a keyed Pod, and returns nil if there is none.
func container(component string, pod object) object {
	spec, _ := pod["spec"].(object)
	containers, _ := spec["containers"].(entries)
	found, _ := containers[component].(object)
	return found
}

// takeCommandLine removes the command and its arguments from a keyed Pod, and returns them as one.
func takeCommandLine(component string, pod object) []string {
	var words []string
	c := container(component, pod)
	for _, key := range []string{"command", "args"} {
		list, _ := c[key].([]any)
		for _, word := range list {
			words = append(words, text(word))
		}
		delete(c, key)
	}
	return words
}

// imageVersion is zero if the component's image has no version for a tag.
func imageVersion(component string, pod object) (v version.Version) {
	if match := imageName.FindStringSubmatch(text(container(component, keyed(pod))["image"])); match != nil {
		v, _ = version.Parse(match[2])
	}
	return v
}

type podSchema struct{}

func (podSchema) ignores(setting string, _, want any) bool {
	// "init" and "join" derive this from a timeout of theirs, which they store nowhere.
	if strings.HasSuffix(setting, ".startupProbe.failureThreshold") {
		return want != nil
	}
	if setting == "status" || setting == "metadata.creationTimestamp" {
		return true
	}
	return want == nil && slices.ContainsFunc(authorityDirs, func(dir string) bool {
		return strings.HasSuffix(setting, ".volumeMounts["+dir+"]") || setting == "spec.volumes["+strings.ReplaceAll(dir[1:], "/", "-")+"]"
	})
}

func (podSchema) byDefault(setting string, _ any) any {
	if strings.HasPrefix(setting, "metadata.") {
		return nil
	}
	return podDefaults[setting[strings.LastIndex(setting, ".")+1:]]
}

func (podSchema) same(setting, have, want string) bool {
	if strings.HasSuffix(setting, "].image") {
		return sameImage(have, want)
	}
	a, okA := thousandths(have)
	b, okB := thousandths(want)
	return strings.Contains(setting, ".resources.") && okA && okB && a == b
}

// sameImage overlooks the version, since to change that is what an upgrade is for. A vendor's suffix moves with it.
func sameImage(have, want string) bool {
	a, b := imageName.FindStringSubmatch(have), imageName.FindStringSubmatch(want)
	return a != nil && b != nil && a[1] == b[1] && (a[2] != b[2] || a[3] == b[3])
}

func thousandths(amount string) (int64, bool) {
	match := quantity.FindStringSubmatch(amount)
	if match == nil {
		return 0, false
	}
	number, err := strconv.ParseFloat(match[1], 64)
	return int64(number*units[match[2]] + 0.5), err == nil
}

// show makes an exception for the proxy, which "init" and "join" copy from their environment without anybody asking.
func (podSchema) show(setting string, value any) string {
	if variable, ok := value.(object); ok {
		value = variable["value"]
	}
	if address, ok := value.(string); ok && proxyVariable.MatchString(setting) {
		return withoutLogin(address)
	}
	return ""
}
