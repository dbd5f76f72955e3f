package logging

import (
	"testing"

	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

func TestLinesFollowClusterAPIsConventions(t *testing.T) {
	var lines []string
	ctx := log.IntoContext(t.Context(), funcr.NewJSON(func(line string) { lines = append(lines, line) }, funcr.Options{}))

	Action(ctx, "Deleting", &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "web", Name: "a"}}, "reason", "TimedOut")
	Action(ctx, "Creating", &unstructured.Unstructured{Object: map[string]any{"kind": "LabMachineTemplate", "metadata": map[string]any{"namespace": "edge", "name": "b"}}})
	Message(ctx, "etcd has no leader. Repair it.")

	NewWithT(t).Expect(lines).To(HaveExactElements(
		MatchJSON(`{"logger": "", "level": 0, "msg": "Deleting Pod web/a", "Pod": {"namespace": "web", "name": "a"}, "reason": "TimedOut"}`),
		MatchJSON(`{"logger": "", "level": 0, "msg": "Creating LabMachineTemplate edge/b", "LabMachineTemplate": {"namespace": "edge", "name": "b"}}`),
		MatchJSON(`{"logger": "", "level": 0, "msg": "Etcd has no leader. Repair it"}`),
	))
}
