package policy

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	gossh "golang.org/x/crypto/ssh"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport/ssh"
)

type sshAccess struct {
	policy *Policy
	spec   *inplacev1.SSHAccess

	// config lacks what differs from node to node.
	config   ssh.Config
	secretID string

	// hostKeys are the policy's, by address.
	hostKeys map[string][]gossh.PublicKey
}

func (p *Policy) sshAccess(ctx context.Context, keys *keyring) (*sshAccess, error) {
	spec := p.object.Spec.Access.SSH
	secret, err := keys.read(ctx, spec.SecretName, "spec.access.ssh.secretName")
	if err != nil {
		return nil, err
	}
	a := &sshAccess{policy: p, spec: spec, secretID: secret.id, hostKeys: map[string][]gossh.PublicKey{}, config: ssh.Config{
		SudoPassword: cmp.Or(secret.line(sudoPasswordKey), secret.line(passwordKey)),
	}}
	if a.config.Host, err = secret.login(spec.User); err != nil {
		return nil, err
	}

	for i, listed := range spec.HostKeys {
		key, _, _, _, err := gossh.ParseAuthorizedKey([]byte(listed.PublicKey))
		if err != nil {
			return nil, problem("InvalidPolicy", p.id(),
				fmt.Sprintf("has no public key in spec.access.ssh.hostKeys[%d].publicKey. Give one such as \"ssh-ed25519 AAAA...\".", i))
		}
		address := canonical(listed.Address)
		a.hostKeys[address] = append(a.hostKeys[address], key)
	}
	if spec.Bastion != nil {
		a.config.Bastion, err = a.bastion(ctx, keys)
	}
	return a, err
}

// bastion is never pinned: it has no Machine whose end would end the pin.
func (a *sshAccess) bastion(ctx context.Context, keys *keyring) (*ssh.Host, error) {
	spec := a.spec.Bastion
	secret, err := keys.read(ctx, cmp.Or(spec.SecretName, a.spec.SecretName), "spec.access.ssh.bastion.secretName")
	if err != nil {
		return nil, err
	}
	host, err := secret.login(cmp.Or(spec.User, a.spec.User))
	if err != nil {
		return nil, err
	}
	host.Address, host.HostKeys = withPort(spec.Address, spec.Port), a.hostKeys[canonical(spec.Address)]
	if len(host.HostKeys) == 0 && len(host.KnownHosts) == 0 {
		return nil, problem("HostKeyUnknown", a.policy.id(), fmt.Sprintf(
			"gives no host key for the bastion %s. Add it to spec.access.ssh.hostKeys, or to %s in %s.", spec.Address, knownHostsKey, secret.id))
	}
	return &host, nil
}

// Logins says how to log in to a Machine's node. It pins no host key, so a node without one is refused.
type Logins func(*clusterv1.Machine) (ssh.Config, error)

// Logins reads only the Secrets of the policy's SSH access. Without such access it returns nil.
func (p *Policy) Logins(ctx context.Context) (Logins, error) {
	if p.object.Spec.Access.SSH == nil {
		return nil, nil
	}
	access, err := p.sshAccess(ctx, &keyring{policy: p})
	if err != nil {
		return nil, err
	}
	return access.login, nil
}

func (a *sshAccess) login(machine *clusterv1.Machine) (ssh.Config, error) {
	address, err := a.addressOf(machine)
	if err != nil {
		return ssh.Config{}, err
	}
	config := a.config
	config.Host.Address = withPort(address, a.spec.Port)
	config.Host.HostKeys, err = a.hostKeysOf(machine, address)
	return config, err
}

func (a *sshAccess) Transport(_ context.Context, machine *clusterv1.Machine, _ string, dryRun bool) (transport.Transport, error) {
	config, err := a.login(machine)
	if err != nil {
		return nil, err
	}
	name := client.ObjectKeyFromObject(machine)
	config.Pin = func(ctx context.Context, key gossh.PublicKey) error {
		if dryRun {
			return nil
		}
		return capi.PinHostKey(ctx, a.policy.resolver.Client, name, strings.TrimSpace(string(gossh.MarshalAuthorizedKey(key))))
	}
	return a.policy.resolver.SSH(config), nil
}

// listsNodes reports whether the policy says which keys nodes have, so that none is pinned.
func (a *sshAccess) listsNodes() bool {
	return len(a.config.Host.KnownHosts) > 0 || slices.ContainsFunc(a.spec.HostKeys, func(listed inplacev1.HostKey) bool {
		return a.spec.Bastion == nil || canonical(listed.Address) != canonical(a.spec.Bastion.Address)
	})
}

// hostKeysOf returns the keys that the node may show besides those in known_hosts, and none at first contact.
func (a *sshAccess) hostKeysOf(machine *clusterv1.Machine, address string) ([]gossh.PublicKey, error) {
	if a.listsNodes() {
		keys := a.hostKeys[canonical(address)]
		if len(keys) == 0 && len(a.config.Host.KnownHosts) == 0 {
			return nil, problem("HostKeyUnknown", capi.ID(machine),
				fmt.Sprintf("is at %s, for which %s lists no host key. Add it to spec.access.ssh.hostKeys.", address, a.policy.id()))
		}
		return keys, nil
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

func (a *sshAccess) addressOf(machine *clusterv1.Machine) (string, error) {
	types := []clusterv1.MachineAddressType{
		clusterv1.MachineInternalIP, clusterv1.MachineExternalIP, clusterv1.MachineInternalDNS, clusterv1.MachineExternalDNS, clusterv1.MachineHostName,
	}
	missing := "has no address in status.addresses. Check why its infrastructure provider reports none."
	if chosen := a.spec.AddressType; chosen != "" {
		types = []clusterv1.MachineAddressType{clusterv1.MachineAddressType(chosen)}
		missing = fmt.Sprintf("has no %s in status.addresses. Correct spec.access.ssh.addressType of %s.", chosen, a.policy.id())
	}
	for _, preferred := range types {
		for _, address := range machine.Status.Addresses {
			// Providers list an interface's link-local IPv6 address too, which leads nowhere from here.
			ip, _ := netip.ParseAddr(address.Address)
			if linkLocal := ip.Is6() && ip.IsLinkLocalUnicast(); address.Type == preferred && !linkLocal {
				return address.Address, nil
			}
		}
	}
	return "", problem("NoAddress", capi.ID(machine), missing)
}

func (a *sshAccess) Remedy(reason transport.Reason) string {
	listed := fmt.Sprintf("spec.access.ssh.hostKeys of %s, or in %s of its Secret", a.policy.id(), knownHostsKey)
	switch {
	case reason == transport.Unreachable:
		return "Check that the host is up and that the manager can reach its SSH port."
	case reason == transport.LoginRefused:
		return fmt.Sprintf("Check that the host accepts the credentials in %s for user %q, and that this user is root or may use sudo.", a.secretID, a.spec.User)
	case reason != transport.HostKeyMismatch:
		return "Check that the host runs Linux and systemd, and has free space in /var/lib."
	case a.listsNodes():
		return fmt.Sprintf("If the new key is genuine, put it in %s.", listed)
	case a.spec.Bastion != nil:
		return fmt.Sprintf("If the new key is genuine, remove the annotation %s from the Machine or, for the bastion, put it in %s.", inplacev1.HostKeyAnnotation, listed)
	default:
		return fmt.Sprintf("If the new key is genuine, remove the annotation %s from the Machine.", inplacev1.HostKeyAnnotation)
	}
}

func withPort(address string, port int32) string {
	return net.JoinHostPort(address, strconv.Itoa(int(cmp.Or(port, 22))))
}

// canonical makes the spellings of one address equal.
func canonical(address string) string {
	if ip, err := netip.ParseAddr(strings.Trim(address, "[]")); err == nil {
		return ip.String()
	}
	return strings.ToLower(address)
}
