//go:build e2efull

package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// emptyPolicy creates a policy in a namespace without a Cluster.
func emptyPolicy(t *testing.T) (*cluster, *inplacev1.UpgradePolicy) {
	c := withoutNodes(t)
	policy := &inplacev1.UpgradePolicy{ObjectMeta: c.meta("rollout")}
	c.must(rig.Client.Create(c.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: c.Namespace}}))
	c.must(rig.Client.Create(c.ctx, policy))
	return c, policy
}

// setSpec replaces the spec with the fields in that YAML, which may be what the Go types cannot hold.
func (c *cluster) setSpec(policy *inplacev1.UpgradePolicy, fields string) error {
	spec, err := yaml.YAMLToJSON([]byte("{" + fields + "}"))
	c.must(err)
	patch := client.RawPatch("application/json-patch+json", fmt.Appendf(nil, `[{"op": "add", "path": "/spec", "value": %s}]`, spec))
	return rig.Client.Patch(c.ctx, policy.DeepCopy(), patch, client.FieldValidation(metav1.FieldValidationStrict))
}

func TestFullAdmissionRefusesABadRollout(t *testing.T) {
	t.Parallel()
	c, policy := emptyPolicy(t)
	window := func(schedule, duration string) string {
		return fmt.Sprintf("windows: [{schedule: %q, duration: %q}]", schedule, duration)
	}
	script := func(text string) string { return "hooks: [{name: a, point: BeforeHop, script: " + text + "}]" }

	const pace, percentage, fiveFields = "from 1% to 100%", "should match", "five fields"
	for fields, refusal := range map[string]string{
		"workers: {maxUnavailable: 101%}":                          percentage,
		"workers: {maxUnavailable: 0}":                             pace,
		"workers: {maxUnavailable: 0%}":                            percentage,
		"workers: {maxUnavailable: -1}":                            pace,
		"workers: {maxUnavailable: '3'}":                           percentage,
		"workers: {pools: [{selector: {}, maxUnavailable: 200%}]}": percentage,
		"workers: {canaries: 0}":                                   "spec.workers.canaries",
		"workers: {soak: 2d}":                                      "such as 10m",
		"workers: {approval: Sometimes}":                           `"Manual"`,
		"maxUnreadyPods: 101%":                                     "from 0% to 100%",
		"maxUnreadyPods: -1":                                       "from 0% to 100%",
		"drain: {when: Seldom}":                                    `"Never"`,
		"drain: {timeout: 0s}":                                     "from 1s to 168h",

		window("0 2 * *", "4h"):              fiveFields,
		window("0 0 2 * * 6", "4h"):          fiveFields,
		window("@daily", "4h"):               fiveFields,
		window("TZ=UTC 0 2 * *", "4h"):       fiveFields,
		window("0 2 * * 6", "4"):             "from 1m to 744h",
		window("0 2 * * 6", "0s"):            "from 1m to 744h",
		window("0 2 * * 6", "-4h"):           "from 1m to 744h",
		window("0 2 * * 6", "745h"):          "from 1m to 744h",
		"windows: [{schedule: '0 2 * * 6'}]": "duration: Required",

		"windows: [{schedule: '0 2 * * 6', duration: 4h, timeZone: +02}]": "spec.windows[0].timeZone",

		script(strings.Repeat("x", 64<<10+1)): "spec.hooks[0].script",
		script(strings.Repeat("é", 32<<10+1)): "at most 64 KiB",

		"hooks: [{name: a, point: BeforeHop}]":                                                         "either script or job",
		"hooks: [{name: a, point: BeforeHop, script: date, job: {image: busybox}}]":                    "either script or job",
		"hooks: [{name: a, point: BeforeHop, script: date}, {name: a, point: AfterHop, script: date}]": "Duplicate value",
		"hooks: [{name: a, point: Meanwhile, script: date}]":                                           `"BeforeHop"`,
		"hooks: [{name: a, point: BeforeHop, script: date, timeout: 25h}]":                             "from 1s to 24h",
		"hooks: [{name: a, point: AfterUpgrade, script: date, poolSelector: {}}]":                      "takes no poolSelector",
	} {
		if err := c.setSpec(policy, fields); !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), refusal) {
			t.Errorf("%.100s was not refused with %q: %.400v", fields, refusal, err)
		}
	}

	var most []string
	for i := range 16 {
		most = append(most, fmt.Sprintf("{name: h%d, point: BeforeMachine, timeout: 1m, script: %s}", i, strings.Repeat("x", 64<<10)))
	}
	for _, fields := range []string{
		"workers: {maxUnavailable: 1}", "workers: {maxUnavailable: 1%}", "workers: {maxUnavailable: 100%, canaries: 2, soak: 1h30m, approval: Manual}",
		"workers: {pools: [{selector: {matchLabels: {role: storage}}, maxUnavailable: 1, soak: 0s, approval: Manual}]}",
		"maxUnreadyPods: 0", "maxUnreadyPods: 0%", "maxUnreadyPods: 100%", "drain: {when: Never, timeout: 1h}",
		window("0 2 * * 6", "4h"), window("*/15 22-23,0-4 1-7 jan-Mar MON,fri", "1m"), window("0 0 1 * ?", "744h"),
		"windows: [{schedule: '0 2 * * 6', duration: 4h, timeZone: America/Argentina/Buenos_Aires}, {schedule: '0 2 * * 6', duration: 4h, timeZone: Etc/GMT+5}]",
		"hooks: [{name: a, point: AfterUpgrade, job: {image: busybox}, failurePolicy: Ignore}, {name: b, point: AfterHop, script: date, poolSelector: {}}]",
		"hooks: [" + strings.Join(most, ", ") + "]",
	} {
		if err := c.setSpec(policy, fields); err != nil {
			t.Errorf("%.100s was refused: %.400v", fields, err)
		}
	}
}

func TestFullAPolicySaysWhatAdmissionCannotTell(t *testing.T) {
	t.Parallel()
	c, policy := emptyPolicy(t)
	for _, test := range []struct {
		fields string
		valid  metav1.ConditionStatus
		text   string
	}{
		{"windows: [{schedule: '0 2 * * 6', duration: 4h, timeZone: Europe/Atlantis}]", "False", `spec.windows[0].timeZone "Europe/Atlantis"`},
		{"windows: [{schedule: '0 25 * * 6', duration: 4h}]", "False", `spec.windows[0].schedule "0 25 * * 6"`},
		{"windows: [{schedule: '0 2 30 2 *', duration: 4h}]", "False", "a day that does not exist"},
		{"clusterSelector: {matchExpressions: [{key: site, operator: Near}]}", "False", "spec.clusterSelector"},
		{"source: {caBundle: bm90IFBFTQ}", "False", "spec.source.caBundle"},
		{"windows: [{schedule: '0 2 * * 6', duration: 4h, timeZone: Europe/Berlin}]", "True", ""},
	} {
		c.must(c.setSpec(policy, test.fields))
		c.eventually(func() error {
			if policy = read(c, policy); len(policy.Status.Conditions) == 0 || policy.Status.Conditions[0].ObservedGeneration != policy.Generation {
				return errors.New("the condition is out of date")
			}
			return nil
		})
		if got := meta.FindStatusCondition(policy.Status.Conditions, inplacev1.ValidCondition); got.Status != test.valid || !strings.Contains(got.Message, test.text) {
			t.Errorf("%s gives %+v", test.fields, got)
		}
	}
}
