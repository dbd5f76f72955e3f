//go:build e2e && e2efull

package managers

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

// parsedAnnotations are those whose values the manager reads back.
var parsedAnnotations = []string{
	inplacev1.HostKeyAnnotation, inplacev1.PreviousVersionAnnotation, inplacev1.PreviousTemplateAnnotation,
	inplacev1.StartedVersionAnnotation, inplacev1.StartedPolicyAnnotation, inplacev1.StartedViaAnnotation, inplacev1.StartedAddOnsAnnotation,
	inplacev1.SavedStatusAnnotation, inplacev1.SoftwareAnnotation, inplacev1.CertificatesAnnotation, inplacev1.SANsAnnotation,
	inplacev1.UpkeepPostponedAnnotation, inplacev1.DeclinedUpdatesAnnotation, inplacev1.CoreDNSAnnotation, inplacev1.UnfinishedAnnotation,
	inplacev1.HoldSinceAnnotation, inplacev1.HoldPoolAnnotation, inplacev1.HoldVersionAnnotation, inplacev1.WakeAnnotation,
}

func garbled() map[string]string {
	marks := map[string]string{}
	for _, name := range parsedAnnotations {
		marks[name] = `{"format":[v1..,` + strings.Repeat("%s/", 1000)
	}
	return marks
}

func (s *site) garble(object client.Object) {
	s.Expect(theLab.Client.Get(s.ctx, client.ObjectKeyFromObject(object), object)).To(Succeed())
	before, marks := object.DeepCopyObject().(client.Object), garbled()
	for name, value := range object.GetAnnotations() {
		if marks[name] == "" {
			marks[name] = value
		}
	}
	object.SetAnnotations(marks)
	s.Expect(theLab.Client.Patch(s.ctx, object, client.MergeFrom(before))).To(Succeed())
}

// The lab fails the run if its manager ends.
func TestAMalformedClusterHoldsUpOnlyItself(t *testing.T) {
	t.Parallel()
	sound := newSite(t, "sound", inShard(shard))
	broken := newSite(t, "broken", func(o *lab.Objects) {
		inShard(shard)(o)
		o.Policy.Spec.AutoUpdate, o.Policy.Spec.Certificates = true, &inplacev1.CertificatePolicy{}
	})
	for _, node := range []string{"cp1", "w1"} {
		machine, err := broken.MachineOf(broken.ctx, node)
		broken.Expect(err).NotTo(HaveOccurred())
		broken.garble(machine)
	}
	for _, object := range []client.Object{broken.Created.Cluster, broken.Created.ControlPlane, broken.Created.MachineDeployment} {
		broken.garble(object)
	}
	broken.Expect(broken.Workload.Update(broken.ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "kubeadm-config"},
		Data:       map[string]string{"ClusterConfiguration": "etcd: [:"},
	})).To(Succeed())
	forged := &inplacev1.ClusterUpgrade{
		ObjectMeta: metav1.ObjectMeta{Namespace: broken.Namespace, Name: "forged", Annotations: garbled()},
		Spec:       inplacev1.ClusterUpgradeSpec{ClusterName: broken.Name, Version: lab.NewVersion},
	}
	broken.Expect(theLab.Client.Create(broken.ctx, forged)).To(Succeed())

	broken.eventually(broken.ClusterUpgrade).WithArguments(lab.NewVersion).Should(HaveField("Status.Phase", inplacev1.ClusterUpgradeCancelled))
	broken.Expect(theLab.Client.Delete(broken.ctx, forged)).To(Succeed())

	broken.request()
	sound.request()
	sound.expectUpgradedOnce()

	broken.eventually(broken.ClusterUpgrade).WithArguments(lab.NewVersion).Should(HaveField("Status.Message", ContainSubstring("ConfigMap kube-system/kubeadm-config")))
	broken.Expect(broken.Host("cp1").KubeadmUpgrades()).To(BeEmpty())
	broken.Expect(broken.CheckNothingReplaced(broken.ctx, broken.before)).To(Succeed())
	broken.Expect(broken.logOf("manager")).NotTo(ContainSubstring("Observed a panic"))
}
