package capi

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	capiversion "sigs.k8s.io/cluster-api/util/version"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/certificates"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// HandBackTo is what a pool now runs.
type HandBackTo struct {
	Version version.Version

	// Templates has the new infrastructure template of each pool that gets one, by the pool's ID.
	Templates map[string]Template

	// Except names the Machines that do not run the version. With any, the pool's template stays as it is.
	Except []string

	// DeclareAnyway has the template written all the same. KCP then replaces those Machines; other pools keep them.
	DeclareAnyway bool

	// Downgrade lets the version take the place of a later patch.
	Downgrade bool

	// CoreDNSTag is the image tag that CoreDNS runs, if known.
	CoreDNSTag string

	// CoreDNS is the release's image, unless it is nil.
	CoreDNS *CoreDNSPin

	// Certificates has the API servers' names, unless it is nil.
	Certificates *certificates.Wanted

	// Renewing is true if the certificates are renewed before the release, so that their expiry asks for no rollout.
	Renewing bool
}

// HandBack is the writes that make Cluster API's objects say what a pool runs. It is worked out from the
// objects as they are, so after a crash it holds exactly the writes that are still missing.
type HandBack struct {
	// templates are created before any write refers to them.
	templates []*unstructured.Unstructured
	writes    []write

	// result is the pool as it will be.
	result *Pool
}

type write struct {
	before, after client.Object

	// declared reads the version. It is set for the object that people edit to change that, and so that webhooks watch.
	declared func(client.Object) string
}

// NewHandBack works out the writes, in the order in which they are made: Machines, what belongs to them, and
// then templates from the bottom up. Template hashes and revisions stay, as do MachineSets of earlier revisions.
func NewHandBack(pool *Pool, to HandBackTo) *HandBack {
	result := *pool
	result.Machines, result.sets = nil, slices.Clone(pool.sets)
	result.configs, result.infraMachines = maps.Clone(pool.configs), maps.Clone(pool.infraMachines)
	h := &HandBack{result: &result}

	h.machines(pool, to)
	switch {
	case len(to.Except) > 0 && !to.DeclareAnyway && !halfWritten(pool, to):
	case pool.controlPlane != nil:
		h.controlPlane(pool, to)
	default:
		h.workers(pool, to)
	}
	return h
}

// Declare adds the writes that give a worker pool's template the version ahead of its Machines. Unless wanted, it
// only finishes what an earlier attempt has begun.
func (h *HandBack) Declare(pool *Pool, to HandBackTo, wanted bool) {
	if wanted || halfWritten(pool, to) {
		other := &HandBack{result: &Pool{sets: slices.Clone(pool.sets)}}
		other.workers(pool, to)
		h.templates, h.writes = append(h.templates, other.templates...), append(h.writes, other.writes...)
	}
}

// Declares reports whether a worker pool's template needs no write.
func (p *Pool) Declares(to HandBackTo) bool {
	h := &HandBack{}
	h.Declare(p, to, true)
	return h.Done()
}

// DeclareTopology puts the write of the topology's version before all others. Cluster API's webhook takes it only
// while every pool and Machine still has the old one.
func (h *HandBack) DeclareTopology(cluster *clusterv1.Cluster, to HandBackTo) {
	first := &HandBack{}
	editDeclaration(first, cluster, to, Template{}, func(c *clusterv1.Cluster) (*string, *string) { return &c.Spec.Topology.Version, new("") })
	h.writes = append(first.writes, h.writes...)
}

func (h *HandBack) machines(pool *Pool, to HandBackTo) {
	except := sets.New(to.Except...)
	for _, machine := range pool.Machines {
		// It does without edit, whose comparison of whole objects is slow for a pool of thousands.
		declared := machine.Spec.Version
		if to.declare(&declared); declared != machine.Spec.Version && !except.Has(machine.Name) {
			after := machine.DeepCopy()
			after.Spec.Version = declared
			h.writes, machine = append(h.writes, write{before: machine, after: after}), after
		}
		h.result.Machines = append(h.result.Machines, machine)
	}
}

func (h *HandBack) controlPlane(pool *Pool, to HandBackTo) {
	// KCP adds feature gates of its own by version, and replaces a Machine whose KubeadmConfig lacks them.
	gates := FeatureGates(pool.controlPlane, to.Version)
	template := h.template(pool, to)
	for _, machine := range pool.Machines {
		if config := pool.configs[machine.Name]; config != nil {
			h.result.configs[machine.Name] = edit(h, config, func(c *bootstrapv1.KubeadmConfig) {
				if maps.Equal(c.Spec.ClusterConfiguration.FeatureGates, currentFeatureGates(pool.controlPlane)) {
					c.Spec.ClusterConfiguration.FeatureGates = gates
				}
				to.copySANs(c, pool.controlPlane)
			})
		}
		if infra := pool.infraMachines[machine.Name]; infra != nil && template.Name != "" {
			h.recloneFrom(template.Name, pool, machine.Name, infra)
		}
	}

	h.result.controlPlane = editDeclaration(h, pool.controlPlane, to, template, func(kcp *controlplanev1.KubeadmControlPlane) (*string, *string) {
		// KCP fails on every reconcile while its pinned tag is below the one that kubeadm installed.
		if dns := &kcp.Spec.KubeadmConfigSpec.ClusterConfiguration.DNS; olderTag(dns.ImageTag, to.CoreDNSTag) {
			dns.ImageTag = to.CoreDNSTag
		}
		to.declareCoreDNS(kcp)
		to.declareSANs(kcp)
		return &kcp.Spec.Version, &kcp.Spec.MachineTemplate.Spec.InfrastructureRef.Name
	})
}

// recloneFrom changes the annotation by which KCP tells which template a machine was made from. One that names
// neither template is out of date for a reason that the hand-back must not hide.
func (h *HandBack) recloneFrom(template string, pool *Pool, machine string, infra *unstructured.Unstructured) {
	if from := infra.GetAnnotations()[clusterv1.TemplateClonedFromNameAnnotation]; from == template || from == pool.TemplateRef().Name {
		edit(h, infra, func(m *unstructured.Unstructured) { annotate(m, clusterv1.TemplateClonedFromNameAnnotation, template) })
		// It will match, and KCP's comparison would read a template that may not exist yet.
		delete(h.result.infraMachines, machine)
	}
}

func (h *HandBack) workers(pool *Pool, to HandBackTo) {
	template := h.template(pool, to)
	i := slices.Index(pool.sets, setToHandBack(pool, to))
	switch {
	case pool.deployment != nil:
		if i >= 0 {
			h.result.sets[i] = edit(h, pool.sets[i], func(set *clusterv1.MachineSet) { to.declareIn(&set.Spec.Template.Spec, template) })
		}
		h.result.deployment = editDeclaration(h, pool.deployment, to, template, func(d *clusterv1.MachineDeployment) (*string, *string) {
			return &d.Spec.Template.Spec.Version, &d.Spec.Template.Spec.InfrastructureRef.Name
		})
	case i >= 0:
		h.result.sets[i] = editDeclaration(h, pool.sets[i], to, template, func(set *clusterv1.MachineSet) (*string, *string) {
			return &set.Spec.Template.Spec.Version, &set.Spec.Template.Spec.InfrastructureRef.Name
		})
	}
}

// template returns the pool's new infrastructure template, if it has yet to get one, and sees to its creation.
func (h *HandBack) template(pool *Pool, to HandBackTo) Template {
	template := to.Templates[pool.ID]
	if template.Name == pool.TemplateRef().Name {
		return Template{}
	}
	if template.FromClass != nil {
		h.templates = append(h.templates, template.FromClass)
	}
	return template
}

// setToHandBack returns the MachineSet that is the pool's current revision, whether or not an earlier
// attempt has already written it. It returns nil if there is none.
func setToHandBack(pool *Pool, to HandBackTo) *clusterv1.MachineSet {
	if pool.deployment == nil {
		if len(pool.sets) == 0 {
			return nil
		}
		return pool.sets[0]
	}
	handedBack := pool.deployment.DeepCopy()
	to.declareIn(&handedBack.Spec.Template.Spec, to.Templates[pool.ID])
	written, unwritten := currentSet(handedBack, pool.sets), currentSet(pool.deployment, pool.sets)

	// Either may be an empty earlier revision that happens to match.
	if unwritten == nil || (written != nil && ptr.Deref(written.Spec.Replicas, 0) > 0) {
		return written
	}
	return unwritten
}

// halfWritten reports whether the pool's MachineSet has the version and its MachineDeployment not yet. That must
// be finished come what may: a deployment that matches none of its sets replaces every Machine.
func halfWritten(pool *Pool, to HandBackTo) bool {
	if pool.deployment == nil {
		return false
	}
	set := setToHandBack(pool, to)
	return set != nil && set != currentSet(pool.deployment, pool.sets)
}

// editDeclaration gives an object the version and the template, in the fields to which locate points. It notes
// there what it has replaced, so that config/guard/versions.yaml can keep that from coming back.
func editDeclaration[T client.Object](h *HandBack, before T, to HandBackTo, template Template, locate func(T) (version, template *string)) T {
	earlier := len(h.writes)
	after := edit(h, before, func(object T) {
		declared, name := locate(object)
		previousVersion, previousTemplate := *declared, *name
		to.declare(declared)
		*name = cmp.Or(template.Name, *name)

		if *declared != previousVersion {
			annotate(object, inplacev1.PreviousVersionAnnotation, previousVersion)
			delete(object.GetAnnotations(), inplacev1.PreviousTemplateAnnotation)
		}
		if *name != previousTemplate {
			annotate(object, inplacev1.PreviousTemplateAnnotation, previousTemplate)
		}
		if *declared != previousVersion || *name != previousTemplate {
			label(object, inplacev1.HandedBackLabel, labelValue(to.Version))
		}
	})
	if len(h.writes) > earlier {
		h.writes[earlier].declared = func(object client.Object) string {
			declared, _ := locate(object.(T))
			return *declared
		}
	}
	return after
}

func labelValue(v version.Version) string {
	text := strings.ReplaceAll(v.String(), "+", "_")
	return strings.TrimRight(text[:min(len(text), content.LabelValueMaxLength)], "-_.")
}

func (to HandBackTo) declareIn(spec *clusterv1.MachineSpec, template Template) {
	to.declare(&spec.Version)
	spec.InfrastructureRef.Name = cmp.Or(template.Name, spec.InfrastructureRef.Name)
}

// declare sets a declared version. It lowers one only in a Downgrade, and leaves an object that declares none without.
func (to HandBackTo) declare(declared *string) {
	if current, err := version.Parse(*declared); err == nil && (current.Compare(to.Version) <= 0 || (to.Downgrade && current.SameMinor(to.Version))) {
		*declared = to.Version.String()
	}
}

func olderTag(pinned, running string) bool {
	a, errA := capiversion.ParseTolerantImageTag(pinned)
	b, errB := capiversion.ParseTolerantImageTag(running)
	return errA == nil && errB == nil && capiversion.Compare(a, b, capiversion.WithoutPreReleases()) < 0
}
