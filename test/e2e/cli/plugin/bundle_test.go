//go:build e2efull && linux

package plugin

import (
	"encoding/json"
	"os/exec"
	"path/filepath"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

// bundleHides saves a bundle of an upgrade whose hook has failed, before and after the operator gets the further
// rights in docs/plugin.md. printed is in the hook's script, and is the last line of its output.
func (s site) bundleHides(printed string) {
	s.t.Helper()
	secrets := []string{printed}
	var all corev1.SecretList
	s.Expect(theLab.Client.List(s.ctx, &all, client.InNamespace(s.Namespace))).To(Succeed())
	for _, secret := range all.Items {
		for _, value := range secret.Data {
			if len(value) > 200 {
				secrets = append(secrets, string(value[160:200]))
			}
		}
	}
	save := func() (file, content string) {
		file = filepath.Join(s.t.TempDir(), "bundle.tar.gz")
		s.run(0, "", "bundle c --file "+file)
		unpacked, err := exec.CommandContext(s.ctx, "tar", "-xzOf", file).Output()
		s.Expect(err).NotTo(HaveOccurred())
		for _, secret := range secrets {
			s.Expect(string(unpacked)).NotTo(ContainSubstring(secret))
		}
		return file, string(unpacked)
	}

	_, content := save()
	s.Expect(content).To(And(ContainSubstring("no node was read"), ContainSubstring("HookFailed")))

	var role rbacv1.Role
	s.Expect(theLab.RecipeYAML("The rights of a bundle", &role)).To(Succeed())
	role.Rules[len(role.Rules)-1].ResourceNames = []string{string(s.Created.Policy.Spec.Access.SSH.SecretName)}
	s.grant(role)
	s.Eventually(func() error {
		return exec.CommandContext(s.ctx, theLab.Dir.Binary("kubectl"), "--kubeconfig", theLab.Dir.Kubeconfig(), "--cache-dir", s.t.TempDir(),
			"auth", "can-i", "list", "events", "-n", s.Namespace, "--as", operator).Run()
	}, "1m").Should(Succeed())

	file, content := save()
	s.Expect(content).To(And(ContainSubstring(`"jobID": "upgrading-`), ContainSubstring("kind: Event"), ContainSubstring("kind: KubeadmConfig\n")))
	s.Expect(content).NotTo(Or(ContainSubstring(`"namespace": "`+s.Namespace+`",`+"\n      \"cause\""), ContainSubstring(`"machine": `)), "no gap but in the manager's namespace")
	s.Expect(s.hopsEvenIfBlocked("-f", file)).To(And(Not(BeEmpty()), Equal(s.hopsEvenIfBlocked("c", "--objects-only"))))
}

// hopsEvenIfBlocked is for the middle of an upgrade, when Cluster API's conditions may lag behind the nodes.
func (s site) hopsEvenIfBlocked(from ...string) []hop {
	s.t.Helper()
	out, err := theLab.Dir.Plugin(s.ctx, append([]string{"plan", "--to", lab.NewVersion, "-o", "json", "-n", s.Namespace, "--as", operator}, from...)...).Output()
	var plan struct{ Hops []hop }
	s.Expect(json.Unmarshal(out, &plan)).To(Succeed(), "plan %v: %v", from, err)
	return plan.Hops
}

func (s site) grant(role rbacv1.Role) {
	s.t.Helper()
	role.Namespace = s.Namespace
	s.Expect(theLab.Client.Create(s.ctx, &role)).To(Succeed())
	s.Expect(theLab.Client.Create(s.ctx, &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: role.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: operator}},
		RoleRef:    rbacv1.RoleRef{Kind: "Role", Name: role.Name},
	})).To(Succeed())
}
