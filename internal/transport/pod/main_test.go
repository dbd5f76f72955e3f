package pod_test

import (
	"context"
	"log"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/artifacts"
)

// The tests share a real API server with restricted Pod Security as its default. It has no controllers, so a
// namespace terminates until a test says otherwise.
var (
	cluster *rest.Config
	api     corev1client.CoreV1Interface
)

func TestMain(m *testing.M) {
	ctrllog.SetLogger(logr.Discard())
	if err := withAPIServer(m.Run); err != nil {
		log.Fatal(err)
	}
}

func withAPIServer(run func() int) error {
	cache, err := artifacts.UserCache(log.Default())
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "inplace-pod-test-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	admission := filepath.Join(dir, "admission.yaml")
	if err := os.WriteFile(admission, []byte(lab.RestrictedPodSecurity), 0o600); err != nil {
		return err
	}

	etcd, server := &envtest.Etcd{}, &envtest.APIServer{}
	if etcd.Path, err = cache.Etcd(context.Background(), lab.EtcdVersion); err != nil {
		return err
	}
	if server.Path, err = cache.Kubernetes(context.Background(), lab.NewVersion, "kube-apiserver"); err != nil {
		return err
	}
	server.Configure().Disable("disable-admission-plugins").Set("admission-control-config-file", admission).
		Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none")
	environment := &envtest.Environment{
		ControlPlane:       envtest.ControlPlane{Etcd: etcd, APIServer: server},
		UseExistingCluster: new(false), ControlPlaneStartTimeout: 5 * time.Minute, ControlPlaneStopTimeout: 2 * time.Minute,
	}
	if cluster, err = environment.Start(); err != nil {
		return err
	}
	api = corev1client.NewForConfigOrDie(cluster)
	run() // The test binary exits with its result.
	return environment.Stop()
}
