// Package policy finds a Cluster's UpgradePolicy and turns it into a way to reach each node.
package policy

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

const defaultSource = "https://dl.k8s.io/release"

// Policy is an UpgradePolicy with its defaults filled in and its Secret read.
type Policy struct {
	SourceURL string

	// Revision changes whenever the policy or its Secret does.
	Revision string

	id  string
	ssh *sshAccess
}

// Problem is an error that a person has to correct.
type Problem struct{ plan.Finding }

func (p *Problem) Error() string { return p.String() }

func problem(check, object, message string) error {
	return &Problem{plan.Finding{Severity: plan.Error, Check: check, Object: object, Message: message}}
}

// AsFinding returns the finding of an error that is a Problem.
func AsFinding(err error) (plan.Finding, bool) {
	var p *Problem
	if !errors.As(err, &p) {
		return plan.Finding{}, false
	}
	return p.Finding, true
}

// Resolve returns the policy of that name or, without a name, the one that selects the Cluster.
func Resolve(ctx context.Context, c client.Reader, cluster *clusterv1.Cluster, name string) (*Policy, error) {
	object, err := choose(ctx, c, cluster, name)
	if err != nil {
		return nil, err
	}
	policy := &Policy{id: capi.ID(object), SourceURL: strings.TrimRight(cmp.Or(object.Spec.Source.URL, defaultSource), "/")}
	if object.Spec.Access.SSH == nil {
		return nil, problem("NoAccess", policy.id, "gives no way to reach the nodes. Set spec.access.ssh.")
	}
	if policy.ssh, err = readSSHAccess(ctx, c, object); err != nil {
		return nil, err
	}
	policy.Revision = fmt.Sprint(object.UID, "/", object.Generation, "/", policy.ssh.secretVersion)
	return policy, nil
}

func choose(ctx context.Context, c client.Reader, cluster *clusterv1.Cluster, name string) (*inplacev1.UpgradePolicy, error) {
	if name != "" {
		object := &inplacev1.UpgradePolicy{}
		err := c.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: name}, object)
		if apierrors.IsNotFound(err) {
			return nil, problem("PolicyNotFound", "UpgradePolicy/"+name,
				fmt.Sprintf("does not exist in namespace %s. Create it, or correct spec.policyName.", cluster.Namespace))
		}
		return object, errors.Wrapf(err, "reading UpgradePolicy/%s", name)
	}

	var all inplacev1.UpgradePolicyList
	if err := c.List(ctx, &all, client.InNamespace(cluster.Namespace)); err != nil {
		return nil, errors.Wrap(err, "listing UpgradePolicies")
	}
	var chosen *inplacev1.UpgradePolicy
	for i := range all.Items {
		object := &all.Items[i]
		selector, err := metav1.LabelSelectorAsSelector(&object.Spec.ClusterSelector)
		switch {
		case err != nil:
			return nil, problem("InvalidPolicy", capi.ID(object), fmt.Sprintf("has an invalid spec.clusterSelector (%v). Correct it.", err))
		case !selector.Matches(labels.Set(cluster.Labels)):
		case chosen != nil:
			return nil, problem("AmbiguousPolicy", capi.ID(cluster),
				fmt.Sprintf("is selected by both %s and %s. Narrow the spec.clusterSelector of one.", capi.ID(chosen), capi.ID(object)))
		default:
			chosen = object
		}
	}
	if chosen == nil {
		return nil, problem("PolicyNotFound", capi.ID(cluster),
			fmt.Sprintf("is selected by no UpgradePolicy. Create one in namespace %s that sets spec.access.ssh.", cluster.Namespace))
	}
	return chosen, nil
}
