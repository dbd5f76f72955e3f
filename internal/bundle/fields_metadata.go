package bundle

import (
	"slices"
	"strings"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// resource returns the rule for an object of the API. Without a rule, its spec or status is dropped.
func resource(spec, status rule) rule {
	return keep("apiVersion kind", with{"metadata": metadata, "spec": spec, "status": status})
}

var (
	metadata = keep("name namespace uid generation creationTimestamp deletionTimestamp finalizers", with{
		"labels": plainMap, "annotations": annotations, "managedFields": managedFields,
		"ownerReferences": keep("apiVersion kind name uid controller"),
	})
	reference  = keep("apiGroup apiVersion kind namespace name uid")
	selector   = keep("", with{"matchLabels": plainMap, "matchExpressions": keep("key operator values")})
	conditions = keep("type status severity reason lastTransitionTime observedGeneration", with{"message": text})
)

// annotations keeps every name. Many a value is a copy of the whole object, as kubectl's and Cluster API's conversion leave them.
var annotations = entries(func(name string, value any) any {
	if slices.Contains(safeAnnotations, name) {
		return plain(value)
	}
	return hidden(value)
})

// safeAnnotations lacks the saved status, which has logs.
var safeAnnotations = []string{
	inplacev1.VersionAnnotation, inplacev1.HostKeyAnnotation, inplacev1.ExecutionAnnotation,
	inplacev1.StartedVersionAnnotation, inplacev1.StartedPolicyAnnotation, inplacev1.StartedViaAnnotation, inplacev1.StartedAddOnsAnnotation,
	inplacev1.PreviousVersionAnnotation, inplacev1.PreviousTemplateAnnotation,
	inplacev1.SoftwareAnnotation, inplacev1.CertificatesAnnotation, inplacev1.SANsAnnotation, inplacev1.CoreDNSAnnotation,
	inplacev1.UpkeepPostponedAnnotation, inplacev1.DeclinedUpdatesAnnotation, inplacev1.ClaimAnnotation,
	inplacev1.HoldStateAnnotation, inplacev1.HoldSinceAnnotation, inplacev1.HoldPoolAnnotation, inplacev1.HoldVersionAnnotation,
	inplacev1.ShieldAnnotation, inplacev1.UnfinishedAnnotation, inplacev1.WakeAnnotation,

	clusterv1.RevisionAnnotation, clusterv1.DesiredReplicasAnnotation, clusterv1.MaxReplicasAnnotation,
	clusterv1.TemplateClonedFromNameAnnotation, clusterv1.TemplateClonedFromGroupKindAnnotation, clusterv1.MachineCertificatesExpiryDateAnnotation,
}

// managedFields keeps who owns which field of the spec and the metadata, for a plan to tell what Git would put back.
var managedFields = each(func(value any) any {
	if entry, _ := value.(map[string]any); entry["subresource"] != nil {
		return nil
	}
	return fieldManager(value)
})

var fieldManager = keep("manager operation apiVersion time fieldsType", with{"fieldsV1": fieldNames})

// fieldNames drops the entries of lists, which are spelled out by their keys. An extra argument's value is such a key.
func fieldNames(value any) any {
	return entries(func(name string, value any) any {
		if strings.HasPrefix(name, "f:") {
			return fieldNames(value)
		}
		return nil
	})(value)
}
