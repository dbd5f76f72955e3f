package lab

import (
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
)

// RestrictedPodSecurity is an API server's admission configuration that makes restricted Pod Security the
// default everywhere but in kube-system.
const RestrictedPodSecurity = `apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
- name: PodSecurity
  configuration:
    apiVersion: pod-security.admission.config.k8s.io/v1
    kind: PodSecurityConfiguration
    defaults: {enforce: restricted, audit: restricted, warn: restricted}
    exemptions: {namespaces: [kube-system]}
`

// RestrictPodSecurity gives a cluster of real nodes the RestrictedPodSecurity.
func (o *Objects) RestrictPodSecurity() {
	const file = "/etc/kubernetes/admission.yaml"
	spec := &o.ControlPlane.Spec.KubeadmConfigSpec
	spec.Files = append(spec.Files, bootstrapv1.File{Path: file, Content: RestrictedPodSecurity})

	server := &spec.ClusterConfiguration.APIServer
	server.ExtraArgs = append(server.ExtraArgs, bootstrapv1.Arg{Name: "admission-control-config-file", Value: new(file)})
	server.ExtraVolumes = append(server.ExtraVolumes, bootstrapv1.HostPathMount{Name: "admission", HostPath: file, MountPath: file, ReadOnly: new(true)})
}
