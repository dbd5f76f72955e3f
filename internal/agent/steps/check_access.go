package steps

import (
	"context"
	"fmt"
	"time"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// checkAccess fails unless the node can use its cluster's API. An expired certificate is named as the cause, since
// the API server only answers that it does not know the client.
func (w *Work) checkAccess(ctx context.Context) error {
	kubelet, admin := w.checkKubeletCertificate(), w.expiry(node.AdminKubeconfig)
	var unrenewable error
	if admin != "" {
		unrenewable = w.standInForAdmin()
	}
	if unrenewable != nil {
		unrenewable = failure.Finding(job.CertificateExpired, fmt.Sprintf("%s, and cannot be renewed on the node (%v)", admin, unrenewable),
			"Put a new one there, as \"kubeadm certs renew admin.conf\" makes it where the authority's key is.")
	}
	if found := failure.All(kubelet, unrenewable); found != nil {
		return found
	}

	err := w.retry(ctx, clusterRetries, func() error { return w.node.CheckObservable(ctx) })
	switch {
	case admin == "":
		return failure.Classify(job.Unhealthy, err)
	case err != nil:
		// kubeadm makes the control plane's own certificates on the same day.
		return failure.Finding(job.CertificateExpired, fmt.Sprintf("%s, and a new one does not help (%v)", admin, err),
			"Run \"kubeadm certs check-expiration\" and \"kubeadm certs renew all\" on the node, and restart the control plane's static pods.")
	case w.job.Kind != job.Stage:
		return w.renewAdmin()
	default:
		w.warn(failure.Errorf(job.CertificateExpired, "%s. The upgrade renews it when the node's turn comes", admin))
		return nil
	}
}

// expiry says since when a kubeconfig's client certificate has been expired, and is "" if it is not.
func (w *Work) expiry(kubeconfig string) string {
	if kubeconfig == node.AdminKubeconfig && w.job.Role != job.ControlPlane {
		return ""
	}
	end, file, err := w.node.ClientCertificate(kubeconfig)
	if err != nil || w.host.Now().Before(end) {
		return "" // One that cannot be read fails where it is used.
	}
	return fmt.Sprintf("the client certificate in %s expired on %s", file, end.UTC().Format(time.DateTime+" MST"))
}

// checkKubeletCertificate renews nothing: that takes a restart of the kubelet and, for a worker, another node's key.
func (w *Work) checkKubeletCertificate() error {
	expired := w.expiry(node.KubeletKubeconfig)
	if expired == "" {
		return nil
	}
	return failure.Finding(job.CertificateExpired, expired, fmt.Sprintf(
		"On a control-plane node run \"kubeadm kubeconfig user --org system:nodes --client-name system:node:%s\", and save the output as %s on this node. "+
			"Remove /var/lib/kubelet/pki/kubelet-client*, restart the kubelet, and point that file at the new /var/lib/kubelet/pki/kubelet-client-current.pem.",
		w.job.NodeName, node.KubeletKubeconfig))
}

// standInForAdmin lets the checks go on without touching admin.conf, which must wait until every node is checked.
func (w *Work) standInForAdmin() error {
	kubeconfig, err := w.node.ReissueAdmin(w.deadline)
	if err != nil {
		return err
	}
	w.node.AdminStandIn, err = w.writeScratch("admin.conf", kubeconfig)
	return err
}

// renewAdmin comes before the backup, since nobody wants an expired certificate back. There is thus no copy, so it
// cannot be left to "kubeadm certs renew", which writes over the file. kubeadm renews it again with the others.
func (w *Work) renewAdmin() error {
	kubeconfig, err := w.node.ReissueAdmin(w.host.Now().AddDate(1, 0, 0))
	if err != nil {
		return err
	}
	w.log.Printf("Renewing the certificate in %s", node.AdminKubeconfig)
	w.node.AdminStandIn = ""
	return w.swapFile(node.AdminKubeconfig, kubeconfig)
}
