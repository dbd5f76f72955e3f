package capi

import (
	"context"
	"slices"

	"github.com/pkg/errors"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// SoftwareOf returns the set of software that the Machine was last seen to have, or "".
func SoftwareOf(machine *clusterv1.Machine) string {
	return machine.Annotations[inplacev1.SoftwareAnnotation]
}

// NoteSoftware records that the Machine has the set.
func NoteSoftware(ctx context.Context, c client.Client, machine *clusterv1.Machine, set string) error {
	return errors.Wrapf(update(ctx, c, machine, func() { annotate(machine, inplacev1.SoftwareAnnotation, set) }), "noting the software of %s", ID(machine))
}

// Software returns the set to which the whole pool was last brought, or "".
func (p *Pool) Software() string {
	if owner := p.owner(); owner != nil {
		return owner.GetAnnotations()[inplacev1.SoftwareAnnotation]
	}
	return ""
}

// NoteSoftware records the set on the pool, if each of its Machines has it.
func (p *Pool) NoteSoftware(ctx context.Context, c client.Client, set string) error {
	owner := p.owner()
	if owner == nil || set == "" || slices.ContainsFunc(p.Machines, func(machine *clusterv1.Machine) bool { return SoftwareOf(machine) != set }) {
		return nil
	}
	return errors.Wrapf(update(ctx, c, owner, func() { annotate(owner, inplacev1.SoftwareAnnotation, set) }), "noting the software of %s", p.ID)
}
