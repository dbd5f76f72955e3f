package bundle

import (
	"crypto/x509"
	"encoding/pem"
)

// What is kept of our own objects.
var (
	policySpec = keep("machineTimeout maxUnreadyPods autoUpdate", with{
		"clusterSelector": selector, "workers": workers, "drain": drain, "hooks": hooks, "certificates": certificates,
		"controlPlane": keep("method approval"),
		"windows":      keep("schedule duration timeZone"),
		"source":       keep("directory secretName catalogName", with{"url proxyURL": sourceAddress, "caBundle": authorities}),
		"access": keep("", with{
			"pod": keep("image imagePullSecrets"),
			"ssh": keep("user secretName port addressType", with{"hostKeys": keep("address"), "bastion": keep("address port user secretName")}),
		}),
	})
	pinnedPolicySpec = keep("policy controlPlaneApproval", with{"workers": workers, "drain": drain, "hooks": hooks, "certificates": certificates})

	workers      = keep("maxUnavailable canaries soak approval declare hops", with{"pools": keep("maxUnavailable canaries soak approval", with{"selector": selector})})
	drain        = keep("when timeout onTimeout emptyDirPods unmanagedPods")
	certificates = keep("renewBefore apiServerSANs addSANs removeSANs")
	hooks        = keep("name point timeout failurePolicy", with{
		"poolSelector": selector, "script": hidden,
		"job": keep("image envFromSecret namespace serviceAccountName onNode", with{"env": keep("name")}),
	})

	catalogSpec = keep("", with{
		"clusterSelector": selector, "updates": updateRule,
		"releases": keep("version", artifacts, software, with{"coreDNS": keep("imageRepository imageTag")}),
	})
	updateRule = keep("catalog from to automatic")
	artifacts  = with{"artifactVersion reportedVersion": plain, "checksums": plainMap}
	software   = with{"containerd runc crictl cniPlugins": keep("version", with{"checksums": plainMap}), "os": keep("packages reboot")}

	clusterUpgradeSpec = keep("clusterName version via pools skip only approved suspend ignoreWindows dryRun policyName allowDowngrade ignoreChecks abandon",
		with{"infrastructureTemplates": plainMap, "rule": updateRule})
	machineUpgradeSpec = keep("clusterName machineName nodeName controlPlane pool from version keepsVersion recovery ignoreChecks dryRun policy goal drain", with{
		"artifacts": keep("", artifacts), "drainOptions": drain,
		"maintenance": keep("", software, with{"certificates": certificates}),
		"later":       keep("version containerdVersion", with{"artifacts": keep("", artifacts)}),
		"kubeadm":     keep("apply patchesDirectory skipCoreDNS skipKubeProxy overwriteLocalChanges images"),
	})
	hookRunSpec = keep("clusterName upgradeName hook point pool role machineName from to runsOn")

	// hookRunStatus lacks the output, which is whatever a script prints.
	hookRunStatus = keep("phase startedAt finishedAt", with{"conditions": conditions})
)

// authorities keeps the certificates of a PEM file, and not a key that was pasted along with them.
func authorities(value any) any {
	file, _ := value.(string)
	var kept []byte
	for block, rest := pem.Decode([]byte(file)); block != nil; block, rest = pem.Decode(rest) {
		if _, err := x509.ParseCertificate(block.Bytes); err == nil && block.Type == "CERTIFICATE" && len(block.Headers) == 0 {
			kept = append(kept, pem.EncodeToMemory(block)...)
		}
	}
	if len(kept) == 0 {
		return hidden(value)
	}
	return string(kept)
}

func sourceAddress(value any) any {
	if url, is := value.(string); is {
		return maskSource(url)
	}
	return nil
}
