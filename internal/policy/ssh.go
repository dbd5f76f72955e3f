package policy

import (
	"context"
	"fmt"
	"net"
	"strings"

	"github.com/pkg/errors"
	gossh "golang.org/x/crypto/ssh"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport/ssh"
)

type sshAccess struct {
	user          string
	signer        gossh.Signer
	secretID      string
	secretVersion string

	// hostKeys are the policy's, by address.
	hostKeys map[string][]gossh.PublicKey
}

func readSSHAccess(ctx context.Context, c client.Reader, object *inplacev1.UpgradePolicy) (*sshAccess, error) {
	spec := object.Spec.Access.SSH
	access := &sshAccess{user: spec.User, secretID: "Secret/" + spec.SecretName, hostKeys: map[string][]gossh.PublicKey{}}

	secret := &corev1.Secret{}
	switch err := c.Get(ctx, client.ObjectKey{Namespace: object.Namespace, Name: spec.SecretName}, secret); {
	case apierrors.IsNotFound(err):
		return nil, problem("SecretNotFound", access.secretID, fmt.Sprintf(
			"does not exist in namespace %s. Create it with the key %s and the label %s=true, or correct spec.access.ssh.secretName of %s.",
			object.Namespace, corev1.SSHAuthPrivateKey, inplacev1.CredentialsLabel, capi.ID(object)))
	case err != nil:
		return nil, errors.Wrapf(err, "reading %s", access.secretID)
	case secret.Labels[inplacev1.CredentialsLabel] != "true":
		return nil, problem("SecretNotAllowed", access.secretID,
			fmt.Sprintf("is not offered for upgrades. If it is meant to be, label it %s=true.", inplacev1.CredentialsLabel))
	}
	access.secretVersion = secret.ResourceVersion

	var err error
	if access.signer, err = gossh.ParsePrivateKey(secret.Data[corev1.SSHAuthPrivateKey]); err != nil {
		// The parser's error may quote the Secret.
		return nil, problem("InvalidSecret", access.secretID,
			fmt.Sprintf("has no usable private key as %s. Store one there, in PEM or OpenSSH format and without a passphrase.", corev1.SSHAuthPrivateKey))
	}

	for i, listed := range spec.HostKeys {
		key, _, _, _, err := gossh.ParseAuthorizedKey([]byte(listed.PublicKey))
		if err != nil {
			return nil, problem("InvalidPolicy", capi.ID(object),
				fmt.Sprintf("has no public key in spec.access.ssh.hostKeys[%d].publicKey. Give one such as \"ssh-ed25519 AAAA...\".", i))
		}
		access.hostKeys[listed.Address] = append(access.hostKeys[listed.Address], key)
	}
	return access, nil
}

// Transport returns the way to the Machine's node. It makes no connection yet.
func (p *Policy) Transport(c client.Client, machine *clusterv1.Machine, agents transport.Agents) (transport.Transport, error) {
	address := addressOf(machine)
	if address == "" {
		return nil, problem("NoAddress", capi.ID(machine), "has no address in status.addresses. Check why its infrastructure provider reports none.")
	}
	keys, err := p.hostKeys(machine, address)
	if err != nil {
		return nil, err
	}
	name := client.ObjectKeyFromObject(machine)
	return ssh.New(ssh.Config{
		Host: ssh.Host{Address: net.JoinHostPort(address, "22"), User: p.ssh.user, Signer: p.ssh.signer, HostKeys: keys}, Agents: agents,
		Pin: func(ctx context.Context, key gossh.PublicKey) error {
			return capi.PinHostKey(ctx, c, name, strings.TrimSpace(string(gossh.MarshalAuthorizedKey(key))))
		},
	}), nil
}

// hostKeys returns the keys that the node may show, and none at first contact.
func (p *Policy) hostKeys(machine *clusterv1.Machine, address string) ([]gossh.PublicKey, error) {
	if len(p.ssh.hostKeys) > 0 {
		if len(p.ssh.hostKeys[address]) == 0 {
			return nil, problem("HostKeyUnknown", capi.ID(machine),
				fmt.Sprintf("is at %s, for which %s lists no host key. Add it to spec.access.ssh.hostKeys.", address, p.id))
		}
		return p.ssh.hostKeys[address], nil
	}

	pinned, found := machine.Annotations[inplacev1.HostKeyAnnotation]
	if !found {
		return nil, nil
	}
	key, _, _, _, err := gossh.ParseAuthorizedKey([]byte(pinned))
	if err != nil {
		return nil, problem("HostKeyUnknown", capi.ID(machine),
			fmt.Sprintf("has no public key in its annotation %s. Correct or remove it.", inplacev1.HostKeyAnnotation))
	}
	return []gossh.PublicKey{key}, nil
}

// Remedy says what to do about a transport's error.
func (p *Policy) Remedy(reason transport.Reason) string {
	switch {
	case reason == transport.Unreachable:
		return "Check that the host is up and that the manager can reach its SSH port."
	case reason == transport.LoginRefused:
		return fmt.Sprintf("Check that the host accepts the key in %s for user %q, and that this user is root or may use sudo without a password.", p.ssh.secretID, p.ssh.user)
	case reason == transport.HostKeyMismatch && len(p.ssh.hostKeys) > 0:
		return fmt.Sprintf("If the new key is genuine, put it in spec.access.ssh.hostKeys of %s.", p.id)
	case reason == transport.HostKeyMismatch:
		return fmt.Sprintf("If the new key is genuine, remove the annotation %s from the Machine.", inplacev1.HostKeyAnnotation)
	default:
		return "Check that the host runs systemd and has free space in /var/lib."
	}
}

func addressOf(machine *clusterv1.Machine) string {
	for _, preferred := range []clusterv1.MachineAddressType{
		clusterv1.MachineInternalIP, clusterv1.MachineExternalIP,
		clusterv1.MachineInternalDNS, clusterv1.MachineExternalDNS, clusterv1.MachineHostName,
	} {
		for _, address := range machine.Status.Addresses {
			if address.Type == preferred {
				return address.Address
			}
		}
	}
	return ""
}
