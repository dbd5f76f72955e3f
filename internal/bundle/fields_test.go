package bundle

import (
	"encoding/pem"
	"maps"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// filled returns a value as JSON has it, with every field set and one entry in each list and map.
func filled(t reflect.Type) any {
	switch _, writesItself := t.MethodByName("MarshalJSON"); {
	case writesItself:
	case t.Kind() == reflect.Pointer:
		return filled(t.Elem())
	case t.Kind() == reflect.Slice:
		return []any{filled(t.Elem())}
	case t.Kind() == reflect.Map:
		return map[string]any{"key": filled(t.Elem())}
	case t.Kind() == reflect.Struct:
		fields := map[string]any{}
		for field := range t.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
				fields[name] = filled(field.Type)
			} else {
				maps.Copy(fields, filled(field.Type).(map[string]any))
			}
		}
		return fields
	}
	return "value"
}

// lost names the fields that differ.
func lost(path string, before, after any) (paths []string) {
	switch before := before.(type) {
	case map[string]any:
		if kept, isObject := after.(map[string]any); isObject {
			for name := range before {
				paths = append(paths, lost(path+"."+name, before[name], kept[name])...)
			}
			return paths
		}
	case []any:
		if kept, _ := after.([]any); len(kept) == 1 {
			return lost(path, before[0], kept[0])
		}
	default:
		if before == after {
			return nil
		}
	}
	return []string{path}
}

// A new field of the API fails this test, until it is either kept or listed here.
func TestEveryFieldOfOurKindsIsKeptOrKnownToBeLeftOut(t *testing.T) {
	var paths []string
	for _, kind := range []any{
		inplacev1.UpgradePolicy{}, inplacev1.PinnedPolicy{}, inplacev1.ReleaseCatalog{}, inplacev1.ClusterUpgrade{}, inplacev1.MachineUpgrade{}, inplacev1.HookRun{},
	} {
		name, o := reflect.TypeOf(kind).Name(), filled(reflect.TypeOf(kind)).(map[string]any)
		delete(o, "metadata")
		paths = append(paths, lost(name, o, rules[name](o))...)
	}
	slices.Sort(paths)
	NewWithT(t).Expect(paths).To(Equal([]string{
		"HookRun.status.output",
		"PinnedPolicy.spec.hooks.job.args", "PinnedPolicy.spec.hooks.job.command", "PinnedPolicy.spec.hooks.job.env.value", "PinnedPolicy.spec.hooks.script",
		"UpgradePolicy.spec.access.ssh.hostKeys.publicKey",
		"UpgradePolicy.spec.hooks.job.args", "UpgradePolicy.spec.hooks.job.command", "UpgradePolicy.spec.hooks.job.env.value", "UpgradePolicy.spec.hooks.script",
		"UpgradePolicy.spec.source.caBundle",
	}))
}

func TestAuthoritiesLoseAKeyAndComments(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	key := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("canary")}))
	NewWithT(t).Expect(authorities("# canary\n" + key + certificate)).To(Equal(certificate))
}
