//go:build linux

// Command virtual-ip stands in for kube-vip in ARP mode with leader election. It runs as a static pod on every
// control-plane node, and the one that holds a Lease puts the control plane's address on its interface.
//
// It keeps the habits of kube-vip that matter to an upgrade. It asks only its own node's API server, and does not care
// whether that is ready. On SIGTERM it releases the Lease first and the address second. Killed, it leaves the address
// behind until it starts again. The others do not watch the Lease, but poll it.
package main

import (
	"context"
	"log"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// These are kube-vip's defaults.
const (
	leaseName        = "plndr-cp-lock"
	leaseDuration    = 15 * time.Second
	renewDeadline    = 10 * time.Second
	retryPeriod      = 2 * time.Second
	announceInterval = 3 * time.Second
)

func main() {
	log.SetFlags(log.Ltime | log.Lmicroseconds)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	address, err := newAddress(os.Getenv("address"), os.Getenv("vip_interface"))
	if err != nil {
		return err
	}
	if err := address.remove(); err != nil {
		return err
	}
	lock, err := newLock(os.Getenv("port"))
	if err != nil {
		return err
	}

	elected, ended := make(chan struct{}), make(chan struct{})
	go leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
		Lock:          lock,
		LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
		ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) { close(elected) },
			OnStoppedLeading: func() { close(ended) },
		},
	})
	select {
	case <-ended:
		return nil
	case <-elected:
		return hold(address, ended)
	}
}

func hold(address address, until <-chan struct{}) error {
	log.Printf("Taking %s", address.ip)
	if err := address.add(); err != nil {
		return err
	}
	for ticks := time.Tick(announceInterval); ; {
		if err := address.announce(); err != nil {
			log.Print(err)
		}
		select {
		case <-ticks:
		case <-until:
			log.Printf("Giving up %s", address.ip)
			return address.remove()
		}
	}
}

func newLock(port string) (resourcelock.Interface, error) {
	// The kubeconfig names the address that nobody may hold yet. This name is an alias of the pod's for its own node.
	config, err := clientcmd.BuildConfigFromFlags("https://"+net.JoinHostPort("kubernetes", port), "/etc/kubernetes/admin.conf")
	if err != nil {
		return nil, errors.Wrap(err, "reading the kubeconfig")
	}
	client, err := coordinationv1.NewForConfig(config)
	if err != nil {
		return nil, errors.WithStack(err)
	}
	node, err := os.Hostname()
	return &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: leaseName},
		Client:     client,
		LockConfig: resourcelock.ResourceLockConfig{Identity: node},
	}, errors.WithStack(err)
}
