package pod

import (
	"encoding/json"
	"fmt"
	"path"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
)

const (
	agentPath     = "/inplace-agent"
	containerName = "agent"
	accountName   = "inplace-agent"
	jobVolume     = "job"
)

// serviceAccount has no rights and no token. A pod must name one, and a new namespace gets its default one only
// when the controller manager comes round to it.
func serviceAccount() *corev1.ServiceAccount {
	return &corev1.ServiceAccount{
		ObjectMeta:                   metav1.ObjectMeta{Name: accountName, Labels: map[string]string{Label: "true"}},
		AutomountServiceAccountToken: new(false),
	}
}

func (d *delivery) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Labels: map[string]string{Label: "true", jobLabel: d.jobKey(), deliveryLabel: d.name}}
}

func (d *delivery) pullSecretName(index int) string { return fmt.Sprintf("%s-pull-%d", d.name, index) }

// secrets returns the job, which may hold credentials, and the pull secrets.
func (d *delivery) secrets() ([]*corev1.Secret, error) {
	content, err := json.Marshal(d.job)
	if err != nil {
		return nil, errors.Wrap(err, "failed to write the job")
	}
	secret := func(name string, kind corev1.SecretType, key string, value []byte) *corev1.Secret {
		return &corev1.Secret{ObjectMeta: d.meta(name), Type: kind, Immutable: new(true), Data: map[string][]byte{key: value}}
	}
	secrets := []*corev1.Secret{secret(d.name, corev1.SecretTypeOpaque, path.Base(wire.PodJobFile), content)}
	for i, config := range d.PullSecrets {
		secrets = append(secrets, secret(d.pullSecretName(i), corev1.SecretTypeDockerConfigJson, corev1.DockerConfigJsonKey, config))
	}
	return secrets, nil
}

// pod depends on as little of the cluster as it can: no scheduler, network plugin, DNS or token. It requests no
// resources, so that it fits on a node whose resources are all spoken for.
func (d *delivery) pod() *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: d.meta(d.name),
		Spec: corev1.PodSpec{
			NodeName:      d.NodeName,
			Tolerations:   []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			RestartPolicy: corev1.RestartPolicyNever,

			// The agent finds the node's file system and its systemd through process 1.
			HostPID:     true,
			HostNetwork: true,
			DNSPolicy:   corev1.DNSDefault,

			ServiceAccountName:            accountName,
			AutomountServiceAccountToken:  new(false),
			EnableServiceLinks:            new(false),
			TerminationGracePeriodSeconds: new(int64(1)),

			Containers: []corev1.Container{{
				Name:  containerName,
				Image: d.Image,
				// A pod that replaces another in the middle of an upgrade must not depend on the registry.
				ImagePullPolicy: corev1.PullIfNotPresent,
				Command:         []string{agentPath, wire.PodCommand},
				SecurityContext: &corev1.SecurityContext{
					Privileged: new(true), RunAsUser: new(int64(0)), RunAsGroup: new(int64(0)), ReadOnlyRootFilesystem: new(true),
				},
				VolumeMounts:             []corev1.VolumeMount{{Name: jobVolume, MountPath: path.Dir(wire.PodJobFile), ReadOnly: true}},
				TerminationMessagePath:   wire.PodResultFile,
				TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
			}},
			Volumes: []corev1.Volume{{Name: jobVolume, VolumeSource: corev1.VolumeSource{
				Secret: &corev1.SecretVolumeSource{SecretName: d.name, DefaultMode: new(int32(0o400))},
			}}},
		},
	}
	if d.critical {
		pod.Spec.PriorityClassName = "system-node-critical"
	}
	for i := range d.PullSecrets {
		pod.Spec.ImagePullSecrets = append(pod.Spec.ImagePullSecrets, corev1.LocalObjectReference{Name: d.pullSecretName(i)})
	}
	return pod
}
