package steps

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/kubelet"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/systemd"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

const (
	firstMinorWithoutV1beta3 = 37
	// managersGate is the one that a KubeadmControlPlane adds by itself. The manager removes it in time.
	managersGate = "ControlPlaneKubeletLocalMode"
)

var unknownKubeadmGate = regexp.MustCompile(`(\w+) is not a valid feature name`)

// checkSettings has each hop's binaries judge what the node and its cluster are set to. What several reject is
// reported for the first.
func (w *Work) checkSettings(ctx context.Context) error {
	return w.unlessIgnored(w.checkKubeletSettings(ctx), w.checkKubeadmSettings(ctx))
}

func (w *Work) checkKubeletSettings(ctx context.Context) (found error) {
	// A check that cannot be made on some host must not leave it without a way forward.
	unjudged := func(err error) error {
		return failure.Classify(job.KubeletSettings, errors.Wrap(err, "failed to check the kubelet's settings"))
	}
	settings, err := w.kubeletSettings(ctx)
	if err != nil {
		return unjudged(err)
	}
	seen := map[string]bool{}
	for _, hop := range w.hops() {
		if !hop.has(node.Kubelet) {
			continue
		}
		judge := kubelet.Judge{
			Host: w.host, Program: hop.stagedPath(node.Kubelet), Minor: hop.target.Minor(),
			Store: func(config []byte) (string, error) { return w.writeScratch("kubelet.yaml", config) },
		}
		objections, err := judge.Objections(ctx, settings)
		for _, objection := range objections {
			if !seen[objection.What] {
				found = failure.All(found, failure.Finding(job.KubeletSettings,
					fmt.Sprintf("kubelet %s rejects %s", hop.target, objection.What), objection.Remedy+orIgnore(job.KubeletSettings)))
			}
			seen[objection.What] = true
		}
		if err != nil {
			return failure.All(found, unjudged(err))
		}
	}
	return found
}

// kubeletSettings returns those that the kubelet will start with after kubeadm has been at them.
func (w *Work) kubeletSettings(ctx context.Context) (settings kubelet.Settings, err error) {
	if settings.Args, err = systemd.Arguments(ctx, w.host, node.KubeletUnit); err != nil {
		return settings, err
	}
	file := settings.ConfigFile()
	if file == node.KubeletConfigFile && !w.survey.cutOff {
		installed, err := w.node.Binaries(ctx)
		if err != nil {
			return settings, err
		}
		// A kubeadm that is minors behind its cluster may be unable to say. The file is the best guess then.
		if settings.Config, err = w.installedKubeadm(installed).KubeletConfig(ctx); err == nil {
			return settings, nil
		}
	}
	if file != "" {
		settings.Config, err = host.ReadFile(w.host, file)
	}
	return settings, err
}

// checkKubeadmSettings has kubeadm list its images, for which it loads and validates a whole configuration.
// "kubeadm config validate" would also reject unknown fields, which an upgrade drops.
func (w *Work) checkKubeadmSettings(ctx context.Context) (found error) {
	const where = "in the ClusterConfiguration of ConfigMap kube-system/kubeadm-config"
	seen := map[string]bool{}
	for _, hop := range w.hops() {
		if !hop.canAskKubeadm() {
			continue
		}
		cluster, err := w.clusterConfiguration(ctx)
		if err != nil {
			return failure.All(found, err)
		}
		if _, err = hop.listImages(ctx, hop.asItWillBe(cluster)); err == nil {
			continue
		} else if failure.Of(err).Reason != job.KubeadmFailed || ctx.Err() != nil {
			return failure.All(found, err)
		}
		for _, what := range rejectedByKubeadm(err.Error()) {
			if !seen[what] {
				found = failure.All(found, failure.Finding(job.KubeadmSettings, fmt.Sprintf("kubeadm %s rejects %s %s", hop.target, what, where),
					"Remove or correct it there. The KubeadmControlPlane may put it back, but editing that makes Cluster API replace its Machines: see docs/checks.md first."+orIgnore(job.KubeadmSettings)))
			}
			seen[what] = true
		}
	}
	return found
}

// asItWillBe returns the cluster's configuration as this hop's kubeadm will find it.
func (w *Work) asItWillBe(cluster map[string]any) map[string]any {
	gates, _ := cluster["featureGates"].(map[string]any)
	delete(gates, managersGate)
	// An earlier hop will have converted it. Until then, only what is spelt alike in both can be judged.
	if cluster["apiVersion"] == "kubeadm.k8s.io/v1beta3" && w.target.Minor() >= firstMinorWithoutV1beta3 {
		cluster = w.imagesConfiguration(cluster)
		cluster["featureGates"] = gates
	}
	return cluster
}

func rejectedByKubeadm(output string) (rejected []string) {
	for _, match := range unknownKubeadmGate.FindAllStringSubmatch(output, -1) {
		rejected = append(rejected, "the feature gate "+match[1])
	}
	if rejected != nil {
		return rejected
	}
	// Its complaint comes after its warnings, and before its advice for someone at a terminal.
	output, _, _ = strings.Cut(output, "\nTo see the stack trace")
	return []string{fmt.Sprintf("a setting (%s)", output[strings.LastIndex(output, "\n")+1:])}
}
