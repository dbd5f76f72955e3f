package capi

import (
	"context"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/external"
	"sigs.k8s.io/cluster-api/core/reconcilers/topology/cluster/structuredmerge"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Template is the infrastructure template that a pool gets along with its version. It is of the kind that the pool has.
type Template struct {
	Name string

	// FromClass is the template as a ClusterClass would have it, if the hand-back has to create it.
	FromClass *unstructured.Unstructured
}

// TemplateRef returns the reference to the pool's infrastructure template, which is undefined if it has none.
func (p *Pool) TemplateRef() clusterv1.ContractVersionedObjectReference {
	switch {
	case p.controlPlane != nil:
		return p.controlPlane.Spec.MachineTemplate.Spec.InfrastructureRef
	case p.deployment != nil:
		return p.deployment.Spec.Template.Spec.InfrastructureRef
	case len(p.sets) == 1:
		return p.sets[0].Spec.Template.Spec.InfrastructureRef
	default:
		return clusterv1.ContractVersionedObjectReference{}
	}
}

// ReadTemplate reads the template of that name and of the pool's kind. It returns nil if there is none.
func (p *Pool) ReadTemplate(ctx context.Context, c client.Reader, name string) (*unstructured.Unstructured, error) {
	ref := p.TemplateRef()
	ref.Name = name
	template, err := external.GetObjectFromContractVersionedRef(ctx, c, ref, p.owner().GetNamespace())
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return template, errors.Wrapf(err, "reading %s/%s", ref.Kind, name)
}

// createTemplate applies it in the topology controller's name, which must find its own fields as it would have
// left them. Otherwise it makes yet another template, and rolls out.
func createTemplate(ctx context.Context, c client.Client, template *unstructured.Unstructured) error {
	apply, err := structuredmerge.NewServerSidePatchHelper(ctx, nil, template, c, nil)
	if err == nil {
		_, err = apply.Patch(ctx)
	}
	return errors.Wrapf(err, "creating %s", ID(template))
}
