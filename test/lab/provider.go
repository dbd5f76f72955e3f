package lab

import (
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"os"
	"path/filepath"

	"github.com/pkg/errors"
	"golang.org/x/crypto/ssh"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/infra"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/mirror"
)

// NewMirror starts a mirror of its own for a test that makes it fail. Put its URL into the cluster's policy.
func (l *Lab) NewMirror() (*mirror.Mirror, error) {
	return mirror.Start(l.nodes.mirrorHost, l.nodes.binaries, l.nodes.versions...)
}

func (l *Lab) startProvider(ctx context.Context) error {
	if err := l.install(ctx, filepath.Join(l.inventory.ProjectSource, "test/lab/infra/crd/*.yaml"), nil); err != nil {
		return err
	}
	if l.first == nil {
		if err := l.startNodes(); err != nil {
			return err
		}
	}

	if l.options.OnlyKinds {
		return nil
	}
	mgr, err := ctrl.NewManager(l.Config, ctrl.Options{
		Scheme: Scheme, Metrics: metricsserver.Options{BindAddress: "0"},
		// The providers of both management clusters run in this process.
		Controller: config.Controller{SkipNameValidation: new(true)},
	})
	if err != nil {
		return errors.WithStack(err)
	}
	// The provider lasts as long as the lab, not as long as its start.
	ctx = context.WithoutCancel(ctx)
	if err := infra.SetupWithManager(ctx, mgr, l.nodes.backend); err != nil {
		return err
	}
	go func() { l.fail(errors.Wrap(mgr.Start(ctx), "the infrastructure provider")) }()
	return nil
}

func (l *Lab) startNodes() (err error) {
	if l.sshKey, err = newSSHKey(); err != nil {
		return err
	}
	newNodes := l.realNodes
	if l.inventory.Nodes == nil {
		newNodes = l.simulatedNodes
	}
	if l.nodes, err = newNodes(); err != nil {
		return err
	}
	l.Mirror, err = l.NewMirror()
	return err
}

// captureLibraryLogs keeps what controllers and clients in this process log out of the tests' output.
func (l *Lab) captureLibraryLogs() error {
	file, err := os.Create(l.Dir.Log("provider"))
	if err != nil {
		return errors.WithStack(err)
	}
	logger := textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(file)))
	ctrl.SetLogger(logger)
	klog.SetLogger(logger)
	return nil
}

// sshKey is the key that every node of a lab accepts.
type sshKey struct {
	public     ssh.PublicKey
	privatePEM []byte
}

func newSSHKey() (sshKey, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return sshKey{}, errors.WithStack(err)
	}
	block, err := ssh.MarshalPrivateKey(private, "")
	if err != nil {
		return sshKey{}, errors.WithStack(err)
	}
	key := sshKey{privatePEM: pem.EncodeToMemory(block)}
	key.public, err = ssh.NewPublicKey(public)
	return key, errors.WithStack(err)
}
