package kubelet

import "regexp"

// kubeadm gave every kubelet RetiredFlag until 1.34. Kubelet 1.35 rejects it, and only kubeadm 1.35 removes it: see
// cmd/kubeadm/app/cmd/phases/upgrade/postupgrade.go. Up to 1.37, kubeadm removes no other flag that a kubelet rejects.
const (
	RetiredFlag                  = "--pod-infra-container-image"
	FirstMinorWithoutRetiredFlag = 35
)

var retiredFlag = regexp.MustCompile(` ?` + RetiredFlag + `[= ][^\s"']*`)

// WithoutRetiredFlag takes and returns the content of node.KubeadmFlagsFile.
func WithoutRetiredFlag(flags []byte) []byte { return retiredFlag.ReplaceAll(flags, nil) }

var noFlags = regexp.MustCompile(`^\s*KUBELET_KUBEADM_ARGS=["\s]*$`)

// WithAFlag gives a node.KubeadmFlagsFile that has none a flag without any effect. kubeadm 1.35.0 otherwise fails with
// "no flags found in file": see ReadKubeletDynamicEnvFile in cmd/kubeadm/app/phases/kubelet.
func WithAFlag(flags []byte) []byte {
	if noFlags.Match(flags) {
		return []byte("KUBELET_KUBEADM_ARGS=\"--version=false\"\n")
	}
	return flags
}
