package cli

import (
	"fmt"
	"strings"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli/console"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
)

const stalledAdvice = "The upgrade is stalled until you act."

// advice gives the commands with which a person ends the upgrade's stall or wait, if any does.
func (p *plugin) advice(u *inplacev1.ClusterUpgrade) string {
	cluster := u.Spec.ClusterName
	switch awaited := awaitedApproval(u); {
	case u.Status.Phase == inplacev1.ClusterUpgradeStalled:
		return stalledAdvice + p.adviceOnFailure(u)
	case u.Status.Phase == inplacev1.ClusterUpgradeSuspended:
		return fmt.Sprintf("The upgrade is suspended until %s.", p.command("resume", cluster))
	case awaited != "":
		return fmt.Sprintf("The upgrade waits for %s.", p.command("approve", cluster, awaited))
	case outcome.Of(u).Reason == "OutsideWindow":
		when := "for a window"
		if !u.Status.NextWindowAt.IsZero() {
			when = span(u.Status.NextWindowAt.Sub(p.now())) + " for the next window"
		}
		return fmt.Sprintf("The upgrade waits %s. If it is urgent, run %s.", when, p.command("ignore-windows", cluster))
	default:
		return ""
	}
}

func (p *plugin) adviceOnFailure(u *inplacev1.ClusterUpgrade) string {
	object, _, _ := strings.Cut(u.Status.Message, ": ")
	if strings.Contains(object, " ") {
		return ""
	}
	if machine, isMachine := withoutKind(object, "Machine"); isMachine {
		return fmt.Sprintf(" See %s. If it has failed, correct the cause and run %s.", p.command("logs", machine), p.command("retry", machine))
	}
	if run, isHook := withoutKind(object, "HookRun"); isHook {
		return fmt.Sprintf(" See %s. If it has failed, correct the cause and run %s, with --reload-policy if you have changed the hook.",
			p.command("logs", "hookrun/"+run), p.command("retry", u.Spec.ClusterName))
	}
	return ""
}

func (p *plugin) sayHowToFollow(cluster string) {
	p.out.Say(console.Plain, "Follow it with %s.", p.command("status", cluster, "--watch"))
}
