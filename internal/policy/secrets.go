package policy

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// SecretNames returns the Secrets named by the policies that a Cluster in that one's namespace could follow, and when
// the newest of those policies was created. A ClusterUpgrade may name any of them, whatever it selects.
func (r *Resolver) SecretNames(ctx context.Context, cluster *clusterv1.Cluster) (names []inplacev1.SecretName, newest time.Time, _ error) {
	for _, namespace := range r.namespaces(cluster) {
		listed, err := policies.list(ctx, r.Client, namespace)
		if err != nil {
			return nil, newest, err
		}
		for _, object := range listed {
			if names = append(names, secretNames(&object.Spec)...); object.CreationTimestamp.After(newest) {
				newest = object.CreationTimestamp.Time
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), newest, nil
}

func secretNames(spec *inplacev1.UpgradePolicySpec) []inplacev1.SecretName {
	names := []inplacev1.SecretName{spec.Source.SecretName}
	if pod := spec.Access.Pod; pod != nil {
		names = append(names, pod.ImagePullSecrets...)
	}
	if ssh := spec.Access.SSH; ssh != nil {
		if names = append(names, ssh.SecretName); ssh.Bastion != nil {
			names = append(names, ssh.Bastion.SecretName)
		}
	}
	return slices.DeleteFunc(names, func(name inplacev1.SecretName) bool { return name == "" })
}

// keyring is the only way in which a policy gets at a Secret: from the Cluster's namespace, wherever the policy
// is, and only with the opt-in label. Otherwise writing a policy would be a way to send any Secret to a node.
type keyring struct {
	policy *Policy

	// versions has the resource version of each Secret read.
	versions []string
}

// secret is a Secret that a policy may use. No message about it quotes its content, nor a parser's complaint
// about that content, which might.
type secret struct {
	id   string
	data map[string][]byte
}

// read returns the Secret that the policy's field names.
func (k *keyring) read(ctx context.Context, name inplacev1.SecretName, field string) (secret, error) {
	object, id, namespace := &corev1.Secret{}, "Secret/"+string(name), k.policy.cluster.Namespace
	switch err := k.policy.resolver.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: string(name)}, object); {
	case apierrors.IsNotFound(err):
		return secret{}, problem("SecretNotFound", id, fmt.Sprintf("does not exist in namespace %s. Create it with the label %s=true, or correct %s of %s.",
			namespace, inplacev1.CredentialsLabel, field, k.policy.id()))
	case err != nil:
		return secret{}, errors.Wrapf(err, "reading %s", id)
	case object.Labels[inplacev1.CredentialsLabel] != "true":
		return secret{}, problem("SecretNotAllowed", id, fmt.Sprintf("is named in %s of %s, and is not offered for upgrades. If it is meant to be, label it %s=true.",
			field, k.policy.id(), inplacev1.CredentialsLabel))
	}
	k.versions = append(k.versions, object.ResourceVersion)
	return secret{id: id, data: object.Data}, nil
}

// line returns a value without the line ending that an editor or echo adds.
func (s secret) line(key string) string {
	return strings.TrimRight(string(s.data[key]), "\r\n")
}

// checkLines refuses a value that could not be typed at a prompt or sent in a header.
func (s secret) checkLines(keys ...string) error {
	for _, key := range keys {
		if strings.ContainsAny(s.line(key), "\r\n\x00") {
			return s.invalid("has more than one line as %s. Store only the value itself.", key)
		}
	}
	return nil
}

func (s secret) invalid(format string, args ...any) error {
	return problem("InvalidSecret", s.id, fmt.Sprintf(format, args...))
}
