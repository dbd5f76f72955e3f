//go:build bench

package standin

import (
	"path"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

type kind struct {
	schema.GroupVersionKind
	namespaced bool
}

// kinds are those that an upgrade by SSH uses, by resource.
var kinds = map[string]kind{
	"nodes":                           {corev1.SchemeGroupVersion.WithKind("Node"), false},
	"namespaces":                      {corev1.SchemeGroupVersion.WithKind("Namespace"), false},
	"pods":                            {corev1.SchemeGroupVersion.WithKind("Pod"), true},
	"configmaps":                      {corev1.SchemeGroupVersion.WithKind("ConfigMap"), true},
	"daemonsets":                      {appsv1.SchemeGroupVersion.WithKind("DaemonSet"), true},
	"deployments":                     {appsv1.SchemeGroupVersion.WithKind("Deployment"), true},
	"poddisruptionbudgets":            {policyv1.SchemeGroupVersion.WithKind("PodDisruptionBudget"), true},
	"clusterrolebindings":             {rbacv1.SchemeGroupVersion.WithKind("ClusterRoleBinding"), false},
	"validatingwebhookconfigurations": {admissionv1.SchemeGroupVersion.WithKind("ValidatingWebhookConfiguration"), false},
	"mutatingwebhookconfigurations":   {admissionv1.SchemeGroupVersion.WithKind("MutatingWebhookConfiguration"), false},
}

// discovery has the answers that describe those kinds, by path.
var discovery = func() map[string]runtime.Object {
	groups := &metav1.APIGroupList{}
	answers := map[string]runtime.Object{"/api": &metav1.APIVersions{Versions: []string{"v1"}}, "/apis": groups}
	for resource, k := range kinds {
		version := metav1.GroupVersionForDiscovery{GroupVersion: k.GroupVersion().String(), Version: k.Version}
		at := "/api/v1"
		if k.Group != "" {
			at = path.Join("/apis", version.GroupVersion)
			if !slices.ContainsFunc(groups.Groups, func(g metav1.APIGroup) bool { return g.Name == k.Group }) {
				groups.Groups = append(groups.Groups, metav1.APIGroup{Name: k.Group, Versions: []metav1.GroupVersionForDiscovery{version}, PreferredVersion: version})
			}
		}
		if answers[at] == nil {
			answers[at] = &metav1.APIResourceList{GroupVersion: version.GroupVersion}
		}
		list := answers[at].(*metav1.APIResourceList)
		list.APIResources = append(list.APIResources, metav1.APIResource{Name: resource, Kind: k.Kind, Namespaced: k.namespaced})
	}
	return answers
}()
