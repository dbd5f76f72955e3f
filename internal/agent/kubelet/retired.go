package kubelet

import "regexp"

// kubeadm gave every kubelet RetiredFlag until 1.34. Kubelet 1.35 rejects it, and only kubeadm 1.35 removes it: see
// cmd/kubeadm/app/cmd/phases/upgrade/postupgrade.go. Up to 1.37, kubeadm removes no other flag that a kubelet rejects.
const (
	RetiredFlag                  = "--pod-infra-container-image"
	FirstMinorWithoutRetiredFlag = 35
	KubeadmFlagsFile             = "/var/lib/kubelet/kubeadm-flags.env"
)

var retiredFlag = regexp.MustCompile(` ?` + RetiredFlag + `[= ][^\s"']*`)

// WithoutRetiredFlag takes and returns the content of KubeadmFlagsFile.
func WithoutRetiredFlag(flags []byte) []byte { return retiredFlag.ReplaceAll(flags, nil) }
