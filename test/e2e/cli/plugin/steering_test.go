//go:build e2efull && linux

package plugin

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

func (s site) setPolicy(spec string) {
	s.t.Helper()
	s.Expect(theLab.Client.Patch(s.ctx, s.Created.Policy, client.RawPatch(types.MergePatchType, []byte(`{"spec": `+spec+`}`)))).To(Succeed())
}

func (s site) awaitReason(reason string) {
	s.t.Helper()
	reasonOf := func(u inplacev1.ClusterUpgrade) string { return outcome.Of(&u).Reason }
	s.Eventually(s.records, 3*time.Minute, time.Second).Should(ContainElement(WithTransform(reasonOf, Equal(reason))))
}

func TestSteeringThroughWindowsApprovalsASuspensionAndAFailedHook(t *testing.T) {
	s := newSite(t, "steer", lab.OldVersion)
	s.setPolicy(fmt.Sprintf(`{"workers": {"approval": "Manual"}, "drain": {"when": "Never"}, "windows": [{"schedule": "0 %d * * *", "duration": "1h"}]}`,
		(time.Now().UTC().Hour()+12)%24))
	foretold := And(ContainSubstring("Warning NeedsApproval"), ContainSubstring("Warning OutsideWindow"), ContainSubstring("2 machine upgrades and 0 drains"))
	s.Expect(s.run(0, "", "plan c --objects-only --to "+lab.NewVersion)).To(foretold)
	s.Expect(s.run(0, "", "upgrade c --yes --detach --to "+lab.NewVersion)).To(foretold)

	s.awaitReason("OutsideWindow")
	s.Expect(s.run(1, "", "status c --watch --timeout 2s")).To(MatchRegexp(`waits 11h\S* for the next window`))
	s.run(1, "", "approve c")
	s.run(0, "", "ignore-windows c")

	s.awaitReason("AwaitingApproval")
	s.Expect(s.run(1, "", "status c --watch --timeout 2s")).To(ContainSubstring("approve c c-md-0@" + lab.NewVersion))
	s.run(2, "", "approve c nobody")
	s.run(0, "", "suspend c")
	s.awaitReason("Suspended")
	const hook = `{"hooks": [{"name": "quiesce", "point": "BeforeMachine", "script": %q}]}`
	s.setPolicy(fmt.Sprintf(hook, "echo still busy\nexit 3"))
	s.Expect(s.run(0, "", "retry c --reload-policy")).To(ContainSubstring("Deleted PinnedPolicy"))
	s.run(0, "", "resume c")

	s.awaitReason("AwaitingApproval")
	s.run(0, "", "approve c")
	s.awaitReason("HookFailed")
	s.Expect(s.run(1, "", "status c --watch --timeout 2s")).To(And(ContainSubstring("Failed: the BeforeMachine hook quiesce"), ContainSubstring("logs hookrun/c-quiesce-")))
	s.Expect(s.run(0, "", "logs c --hook quiesce")).To(ContainSubstring("still busy"))
	s.bundleHides("still busy")

	s.setPolicy(fmt.Sprintf(hook, "echo quiet"))
	s.Expect(s.run(0, "", "retry c --reload-policy")).To(ContainSubstring("runs again"))
	s.Expect(s.run(0, "", "status c --watch")).To(ContainSubstring("succeeded in"))
}
