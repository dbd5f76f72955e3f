package capi

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

func TestWhenAnExpiryAsksForARollout(t *testing.T) {
	now := time.Date(2026, 3, 14, 0, 0, 0, 0, time.UTC)
	expiresIn := func(days int) map[string]string {
		return map[string]string{clusterv1.MachineCertificatesExpiryDateAnnotation: now.AddDate(0, 0, days).Format(time.RFC3339)}
	}
	for name, test := range map[string]struct {
		expiryDays          int32
		onMachine, onConfig map[string]string
		asks                bool
	}{
		"not unless KCP is set to":            {},
		"not before its time":                 {expiryDays: 7},
		"within it":                           {expiryDays: 20, asks: true},
		"not once the renewal is noted":       {expiryDays: 20, onConfig: expiresIn(365)},
		"unless the Machine has its own date": {expiryDays: 20, onConfig: expiresIn(365), onMachine: expiresIn(10), asks: true},
	} {
		machine := &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Name: "cp1", Annotations: test.onMachine}}
		machine.Status.CertificatesExpiryDate = metav1.NewTime(now.AddDate(0, 0, 10))
		s := &Snapshot{configs: map[string]*bootstrapv1.KubeadmConfig{"cp1": {ObjectMeta: metav1.ObjectMeta{Annotations: test.onConfig}}}}
		s.ControlPlane = &controlplanev1.KubeadmControlPlane{}
		s.ControlPlane.Spec.Rollout.Before.CertificatesExpiryDays = test.expiryDays
		NewWithT(t).Expect(s.ExpiryAsksForRollout(machine, now)).To(Equal(test.asks), name)
	}
}
