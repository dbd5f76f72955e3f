package cli

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/certificates"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli/console"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/summary"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// expiresSoon is when a row turns yellow: the default of renewBefore.
const expiresSoon = 30 * 24 * time.Hour

func (p *plugin) certificatesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "certificates [CLUSTER]",
		Short: "List when the certificates of each control-plane Machine expire",
		Long: `List when the certificates of each control-plane Machine expire.

They are as the manager last read them on the node, which it does if the Cluster's policy has
certificates, and with each upgrade. An external certificate cannot be renewed there, since the
node lacks the key of its CA.`,
		Example: `  PLUGIN certificates prod
  PLUGIN certificates -A -o json`,
		Args:              arguments(0, 1),
		ValidArgsFunction: p.completeArgument(clusterKind),
	}
	everywhere, output := cmd.Flags().BoolP("all-namespaces", "A", false, "List the certificates in every namespace"), outputFlag(cmd)
	cmd.RunE = p.run(func(ctx context.Context, args []string) error {
		m, err := p.connect()
		if err != nil {
			return err
		}
		l := listing{management: m, cluster: optional(args)}
		if *everywhere {
			m.namespace = ""
		} else if l.cluster != "" {
			if _, err := m.cluster(ctx, l.cluster); err != nil {
				return err
			}
		}
		machines, err := l.certified(ctx, p.now())
		switch {
		case err != nil:
			return err
		case output.forPrograms():
			return output.write(p.out, map[string][]certifiedMachine{"machines": orEmpty(machines)})
		case len(machines) == 0:
			p.err.Printf("There are no control-plane Machines %s.", l.scope())
		default:
			p.printCertificates(l, machines)
		}
		return nil
	})
	return cmd
}

// certifiedMachine is also what the command prints for programs.
type certifiedMachine struct {
	Namespace     string              `json:"namespace"`
	Cluster       string              `json:"cluster"`
	Machine       string              `json:"machine"`
	Recorded      bool                `json:"recorded"`
	Certificates  []job.Certificate   `json:"certificates"`
	APIServerSANs []string            `json:"apiServerSANs"`
	Findings      []inplacev1.Finding `json:"findings"`
}

// certified returns the control-plane Machines in order, each with what expires first at the top.
func (l listing) certified(ctx context.Context, now time.Time) (all []certifiedMachine, _ error) {
	var machines clusterv1.MachineList
	if err := l.List(ctx, &machines, client.InNamespace(l.namespace), client.HasLabels{clusterv1.MachineControlPlaneLabel}); err != nil {
		return nil, errors.Wrap(err, "listing Machines")
	}
	for _, machine := range pointers(machines.Items) {
		if l.cluster != "" && machine.Spec.ClusterName != l.cluster {
			continue
		}
		record, found := certificates.Of(machine)
		slices.SortFunc(record.Certificates, func(a, b job.Certificate) int {
			return cmp.Or(a.NotAfter.Compare(b.NotAfter), cmp.Compare(a.Name, b.Name))
		})
		all = append(all, certifiedMachine{
			Namespace: machine.Namespace, Cluster: machine.Spec.ClusterName, Machine: machine.Name, Recorded: found,
			Certificates: orEmpty(record.Certificates), APIServerSANs: orEmpty(record.APIServerSANs),
			Findings: orEmpty(summary.Findings(record.Findings(capi.ID(machine), now), summary.MaxFindings)),
		})
	}
	slices.SortFunc(all, func(a, b certifiedMachine) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Machine, b.Machine))
	})
	return all, nil
}

func (p *plugin) printCertificates(l listing, machines []certifiedMachine) {
	var (
		rows     = [][]string{{"NAMESPACE", "CLUSTER", "MACHINE", "CERTIFICATE", "EXPIRES", "LEFT", "CA", "EXTERNAL"}}
		styles   = []console.Style{console.Plain}
		findings []inplacev1.Finding
		unread   int
	)
	for _, m := range machines {
		if len(m.Certificates) == 0 {
			rows, styles = append(rows, []string{m.Namespace, m.Cluster, m.Machine, "(not read yet)", "", "", "", ""}), append(styles, console.Faint)
			unread++
		}
		for _, c := range m.Certificates {
			left, style := p.validity(c)
			external := map[bool]string{true: "yes", false: "no"}[c.External]
			rows = append(rows, []string{m.Namespace, m.Cluster, m.Machine, c.Name, c.NotAfter.UTC().Format(time.RFC3339), left, cmp.Or(c.Authority, "(is a CA)"), external})
			styles = append(styles, style)
		}
		findings = append(findings, m.Findings...)
	}
	lines := console.Table(l.columns(rows))
	for i := range lines {
		lines[i].Style = styles[i]
	}
	p.out.Print(lines...)
	if len(findings) > 0 {
		p.out.Printf("")
		printFindings(p.out, findings)
	}
	if unread > 0 {
		p.err.Say(console.Yellow, "There is no record for %s. The manager reads a node's certificates if the Cluster's UpgradePolicy has spec.certificates.", count(unread, "Machine"))
	}
}

func (p *plugin) validity(c job.Certificate) (string, console.Style) {
	switch left := c.NotAfter.Sub(p.now()); {
	case left <= 0:
		return "expired", console.Red
	case left < expiresSoon:
		return span(left), console.Yellow
	default:
		return span(left), console.Plain
	}
}
