//go:build e2e && e2efull

package software

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/artifacts"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/mirror"
)

const daemon, shim, debiansContainerd = "containerd", "containerd-shim-runc-v2", "1.6.20"

// The transport is the pod, which runs under the very containerd that is restarted.
func TestContainerd(t *testing.T) {
	s := newSite(t, lab.Pod)
	built, debians := map[string][]byte{}, map[string][]byte{}
	for _, name := range []string{daemon, shim} {
		content, err := os.ReadFile(filepath.Join(containerdDir, name))
		s.Expect(err).NotTo(HaveOccurred())
		installed, err := s.ReadFile(s.ctx, "w1", "/usr/bin/"+name)
		s.Expect(err).NotTo(HaveOccurred())
		built["bin/"+name], debians["bin/"+name] = content, []byte(installed)
	}

	t.Log("A containerd that answers but can start no container is rolled back")
	broken := s.request("broken", firstVersion, s.publish(newContainerd, map[string][]byte{
		"bin/" + daemon: built["bin/"+daemon], "bin/" + shim: []byte("#!/bin/sh\necho built wrongly >&2; exit 1\n"),
	}))
	s.Eventually(s.ctx, func() []inplacev1.MachineUpgrade { return s.turns(broken) }).WithTimeout(12 * time.Minute).WithPolling(time.Second).
		Should(ContainElement(HaveField("Status.Phase", inplacev1.MachineUpgradeFailed)))
	turns := s.turns(broken)
	s.Expect(turns).To(ConsistOf(HaveField("Status.RolledBack", true)))
	s.Expect(outcome.Of(&turns[0]).Message).To(ContainSubstring("built wrongly"))
	s.expectContainerd(debiansContainerd)
	s.Expect(theLab.Client.Delete(s.ctx, broken)).To(Succeed())
	s.Eventually(s.ctx, func() error { return theLab.Client.Get(s.ctx, client.ObjectKeyFromObject(broken), broken) }).WithPolling(time.Second).
		Should(MatchError(apierrors.IsNotFound, "IsNotFound"))

	t.Log("A sound one is installed, with no new version of Kubernetes")
	sound := s.request("sound", firstVersion, s.publish(newContainerd, built))
	s.Expect(s.WaitForUpgrade(s.ctx, firstVersion, t.Logf)).To(Succeed())
	s.Expect(s.turns(sound)).To(HaveLen(2))
	s.expectContainerd(newContainerd)
	s.expectInPlaceAt(firstVersion)

	t.Log("A patch of Kubernetes and another containerd share each node's turn")
	both := s.request("both", patchVersion, s.publish(debiansContainerd, debians))
	s.Expect(s.WaitForUpgrade(s.ctx, patchVersion, t.Logf)).To(Succeed())
	s.Expect(s.turns(both)).To(HaveLen(2))
	s.expectContainerd(debiansContainerd)
	s.expectInPlaceAt(patchVersion)
}

func (s *site) publish(version string, files map[string][]byte) inplacev1.Software {
	s.t.Helper()
	archive, err := mirror.Archive(files)
	s.Expect(err).NotTo(HaveOccurred())
	return inplacev1.Software{Containerd: theLab.Mirror.Publish(job.Containerd, version, archive)}
}

func (s *site) expectInPlaceAt(version string) {
	s.t.Helper()
	s.Eventually(s.ctx, func() error { return s.CheckUpgraded(s.ctx, s.before, version) }).WithTimeout(3 * time.Minute).WithPolling(time.Second).Should(Succeed())
}

// expectContainerd expects each kubelet to report it, and to start a pod with a network of its own.
func (s *site) expectContainerd(version string) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.ctx, 4*time.Minute)
	defer cancel()
	for _, name := range []string{"cp1", "w1"} {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, GenerateName: "starts-"},
			Spec: corev1.PodSpec{
				NodeName: name, RestartPolicy: corev1.RestartPolicyNever,
				Containers: []corev1.Container{{Name: "sh", Image: artifacts.BusyboxImage, Command: []string{"sh", "-c", "exit 0"}}},
			},
		}
		s.Expect(s.Workload.Create(ctx, pod)).To(Succeed())
		s.Expect(theLab.Eventually(ctx, func(ctx context.Context) error {
			node := &corev1.Node{}
			if err := s.Workload.Get(ctx, client.ObjectKey{Name: name}, node); err != nil {
				return err
			}
			if reported := node.Status.NodeInfo.ContainerRuntimeVersion; !strings.HasPrefix(reported, "containerd://"+version) {
				return errors.Errorf("Node %s has %s", name, reported)
			}
			if err := s.Workload.Get(ctx, client.ObjectKeyFromObject(pod), pod); err != nil || pod.Status.Phase == corev1.PodSucceeded {
				return err
			}
			return errors.Errorf("the pod on %s is %s", name, pod.Status.Phase)
		})).To(Succeed())
		s.Expect(s.Workload.Delete(ctx, pod)).To(Succeed())
	}
}
