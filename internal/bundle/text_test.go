package bundle

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestWhatLooksLikeASecretIsMasked(t *testing.T) {
	for text, want := range map[string]string{
		`Get "https://me:p@ss/w0rd@mirror.example/release": EOF`:                             `Get "https://***@mirror.example/release": EOF`,
		"via https://t0ken@proxy:3128 failed":                                                "via https://***@proxy:3128 failed",
		"https://s3.example/b/v1.34.3/bin/linux/amd64/kubeadm?X-Sig=":                        "https://s3.example/***/v1.34.3/bin/linux/amd64/kubeadm?***",
		"https://m.example/api/v1/dl/9f86/v1.34.3/bin/linux/amd64/kubeadm":                   "https://m.example/***/v1.34.3/bin/linux/amd64/kubeadm",
		"https://repo.example:8443/f?user=me@corp.example&sig=abc failed":                    "https://*** failed",
		"--service-account-signing-key=q7ZkP2mXr9aLw4TnB8cYd1eFh6gJs0uv":                     "--service-account-signing-key=***",
		`exit status 128 (StartError: exec: "curl -u me:pw": not found).`:                    "exit status 128 (StartError: ***",
		"POST https://hooks.example/api/webhooks/1/abc 500":                                  "POST https://hooks.example/*** 500",
		"kubeadm join --token abcdef.0123456789abcdef --v 2":                                 "kubeadm join --token *** --v 2",
		"with --certificate-key 9f86d081 and":                                                "with --certificate-key *** and",
		"found abcdef.0123456789abcdef.":                                                     "found abcdef.***.",
		"AWS_SECRET_ACCESS_KEY=abc DB_PASSWORD='a b' next":                                   "AWS_SECRET_ACCESS_KEY=*** DB_PASSWORD=*** next",
		`{"password": "a \" b", "user": "me"}`:                                               `{"password": ***, "user": "me"}`,
		`body "{\"token\":\"abc\"}" sent`:                                                    `body "{\"token\":*** sent`,
		"Authorization: Basic bWU6cHc=":                                                      "Authorization: ***",
		"sent Bearer abc to it":                                                              "sent Bearer *** to it",
		"claims of eyJhbGciOiJ.eyJzdWIi.c2ln are":                                            "claims of *** are",
		"a\n-----BEGIN RSA PRIVATE KEY-----\nabc\n":                                          "a\n***",
		"MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7 left":                          "*** left",
		`Its last line was "a"; status.output has more"; status.output has more. Delete it.`: "Its last line was ***. Delete it.",
		`failed [...] t pw"; status.output has more. Delete it.`:                             "failed [...] ***. Delete it.",
		`Its last line was "cut sho`:                                                         "Its last line was ***",
		"a\x1b[2J\u202eb":                                                                    "a\ufffd[2J\ufffdb",
	} {
		NewWithT(t).Expect(mask(text)).To(Equal(want))
	}
}

func TestASourcesPathIsMaskedHoweverItBegins(t *testing.T) {
	g := NewWithT(t)
	g.Expect(maskSource("https://mirror.example/api/v1/dl/9f86")).To(Equal("https://mirror.example/***"))
	g.Expect(maskSource("https://dl.k8s.io/release")).To(Equal("https://dl.k8s.io/release"))
}

func TestWhatHelpsToUnderstandAFailureStays(t *testing.T) {
	for _, text := range []string{
		"Downloading https://dl.k8s.io/release/v1.34.3/bin/linux/amd64/kubelet",
		`Get "https://192.0.2.10:6443/api/v1/namespaces/kube-system/configmaps/kubeadm-config": EOF`,
		"dial unix:///run/containerd/containerd.sock: no such file",
		"has the checksum 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08, but",
		"KubeadmControlPlane/prod-control-plane-0 waits for MachineDeploymentsUpgradeDeferred",
		`reading Secret/login: secrets "login" is forbidden: User "kim" cannot get resource "secrets"`,
		"Backing up /etc/kubernetes/tmp/kubeadm-backup-manifests-2026-03-14-09-30-00/kube-apiserver.yaml",
		"2026-03-14T09:30:00.123456Z",
	} {
		NewWithT(t).Expect(mask(text)).To(Equal(text))
	}
}
