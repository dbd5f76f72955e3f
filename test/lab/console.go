package lab

import (
	"context"
	"net"
	"os"
	"strings"

	"github.com/pkg/errors"
	"golang.org/x/crypto/ssh"
	corev1 "k8s.io/api/core/v1"
)

// Simulated reports whether the lab in this directory has simulated nodes.
func (d Dir) Simulated() (bool, error) {
	var recorded inventory
	err := recorded.load(d)
	return recorded.Nodes == nil, err
}

// ExecSimulated runs a command as root on a simulated node, with this process's streams, and returns its exit
// code. It is for another process in the lab's sandbox, to which such a node is only an SSH server.
func (d Dir) ExecSimulated(ctx context.Context, namespace, cluster, nodeName string, args []string) (int, error) {
	_, management, err := connect(d.Kubeconfig())
	if err != nil {
		return 0, err
	}
	c := &Cluster{Namespace: namespace, Name: cluster, lab: &Lab{Client: management}}
	machine, err := c.MachineOf(ctx, nodeName)
	if err != nil {
		return 0, err
	}
	secret := &corev1.Secret{}
	if err := management.Get(ctx, c.Key("-ssh"), secret); err != nil {
		return 0, errors.Wrap(err, "reading the nodes' key")
	}
	signer, err := ssh.ParsePrivateKey(secret.Data[corev1.SSHAuthPrivateKey])
	if err != nil {
		return 0, errors.Wrap(err, "reading the nodes' key")
	}

	conn, err := ssh.Dial("tcp", net.JoinHostPort(machine.Status.Addresses[0].Address, "22"), &ssh.ClientConfig{
		User: "root", Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)},
		HostKeyCallback: ssh.InsecureIgnoreHostKey(), // Nothing but the lab is in this network namespace.
	})
	if err != nil {
		return 0, errors.Wrapf(err, "connecting to %s", nodeName)
	}
	defer conn.Close()
	session, err := conn.NewSession()
	if err != nil {
		return 0, errors.WithStack(err)
	}
	session.Stdin, session.Stdout, session.Stderr = os.Stdin, os.Stdout, os.Stderr

	err = session.Run("'" + strings.Join(args, "' '") + "'")
	if exit := (*ssh.ExitError)(nil); errors.As(err, &exit) {
		return exit.ExitStatus(), nil
	}
	return 0, errors.WithStack(err)
}
