//go:build e2efull

package integration

import (
	"context"
	"encoding/pem"
	"net/http/httptest"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

var keepOldVersion = admission.Patched("", webhook.JSONPatchOp{Operation: "replace", Path: "/spec/version", Value: oldVersion})

func TestFullAWebhookAgainstTheHandBackStallsItBeforeAnyNodeChanges(t *testing.T) {
	t.Parallel()
	// A webhook need give no status code, and the API server then answers 400.
	var deny admission.Response
	deny.Result = &metav1.Status{Message: "versions are frozen"}

	for message, answer := range map[string]admission.Response{"versions are frozen": deny, "has no effect": keepOldVersion} {
		t.Run(message, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, 1, 0)
			remove := c.admitNewVersionOfKCP(answer)
			c.request(nextMinor)
			c.expectStalled("HandBackRefused", "KubeadmControlPlane/demo-cp", message)
			c.expectUntouched()

			remove()
			c.expectUpgraded(nextMinor)
		})
	}
}

func TestFullAWebhookThatComesInMidHopAndUndoesTheHandBackStallsIt(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 0)
	reached, release := c.gate("cp1")
	c.request(nextMinor)
	reached()

	remove := c.admitNewVersionOfKCP(keepOldVersion)
	release()
	c.expectStalled("HandBackRefused", "KubeadmControlPlane/demo-cp", "has no effect")
	if !c.paused() {
		t.Fatal("the Cluster was released")
	}

	remove()
	c.expectUpgraded(nextMinor)
}

// admitNewVersionOfKCP has a webhook answer each write that changes the version of the cluster's KCP.
func (c *cluster) admitNewVersionOfKCP(answer admission.Response) (remove func()) {
	server := httptest.NewTLSServer(&admission.Webhook{Handler: admission.HandlerFunc(func(context.Context, admission.Request) admission.Response {
		response := answer
		response.Result = answer.Result.DeepCopy()
		return response
	})})
	c.t.Cleanup(server.Close)

	config := &admissionv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: c.Namespace},
		Webhooks: []admissionv1.MutatingWebhook{{
			Name: "versions.example.com", SideEffects: new(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
			ClientConfig: admissionv1.WebhookClientConfig{
				URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: c.Namespace}},
			MatchConditions:   []admissionv1.MatchCondition{{Name: "new-version", Expression: "object.spec.version != oldObject.spec.version"}},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Update},
				Rule: admissionv1.Rule{
					APIGroups: []string{controlplanev1.GroupVersion.Group}, APIVersions: []string{controlplanev1.GroupVersion.Version},
					Resources: []string{"kubeadmcontrolplanes"},
				},
			}},
		}},
	}
	c.must(rig.Client.Create(c.ctx, config))
	c.until("the webhook is called", func() bool {
		kcp := read(c, c.Created.ControlPlane)
		return rig.Client.Patch(c.ctx, kcp, mergePatch(versionPatch, nextPatch), client.DryRunAll) != nil || kcp.Spec.Version != nextPatch
	})
	return func() { c.must(rig.Client.Delete(c.ctx, config)) }
}
