package workload

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

const kubeconfigFormat = `
current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: "https://prod.example"}}]
users: [{name: u, user: %s}]
`

func TestAKubeconfigCannotReachIntoTheManager(t *testing.T) {
	const file = "kubeconfig_test.go" // Any file that exists.
	for user, accepted := range map[string]bool{
		"{token: sesame}":               true,
		"{tokenFile: " + file + "}":     false,
		"{client-key: " + file + "}":    false,
		"{auth-provider: {name: oidc}}": false,
		"{exec: {apiVersion: client.authentication.k8s.io/v1, command: id, interactiveMode: Never}}": false,
	} {
		stored := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "tenant", Name: "prod-kubeconfig"}, Data: map[string][]byte{
			"value": fmt.Appendf(nil, kubeconfigFormat, user),
		}}
		_, err := restConfig(t.Context(), fake.NewClientBuilder().WithObjects(stored).Build(), client.ObjectKey{Namespace: "tenant", Name: "prod"})
		if refused := err != nil && strings.Contains(err.Error(), "names a program or a file"); refused == accepted || (accepted && err != nil) {
			t.Errorf("the user %s: got %v", user, err)
		}
	}
}
