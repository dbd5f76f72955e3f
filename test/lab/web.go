package lab

import (
	"context"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/pkg/errors"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/artifacts"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/probe"
)

const (
	webName     = "probed-web"
	webReplicas = 2
	webNodePort = 30080
	webTimeout  = 2 * time.Second

	controlPlaneRole = "node-role.kubernetes.io/control-plane"
)

// Web is an application on a cluster's workers, behind a NodePort.
type Web struct{ requests []probe.Request }

// DeployWeb runs two replicas on real workers, and returns once both are ready and every worker's port answers.
// With two workers or more, each replica has its own, and a PodDisruptionBudget keeps one ready. A single worker
// gets no budget, since it could never be drained.
func (c *Cluster) DeployWeb(ctx context.Context) (*Web, error) {
	web, err := c.webOnWorkers(ctx)
	if err != nil {
		return nil, err
	}
	meta := metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: webName}
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{"app": webName}}
	deployment := &appsv1.Deployment{
		ObjectMeta: meta,
		Spec:       appsv1.DeploymentSpec{Replicas: new(int32(webReplicas)), Selector: selector, Template: webPod(selector)},
	}
	objects := []client.Object{deployment, &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{
		Type:     corev1.ServiceTypeNodePort,
		Selector: selector.MatchLabels,
		Ports:    []corev1.ServicePort{{Port: artifacts.WebPort, NodePort: webNodePort}},
	}}}
	if len(web.requests) > 1 {
		objects = append(objects, &policyv1.PodDisruptionBudget{
			ObjectMeta: meta,
			Spec:       policyv1.PodDisruptionBudgetSpec{Selector: selector, MinAvailable: new(intstr.FromInt32(1))},
		})
	}
	if err := c.ensureInWorkload(ctx, objects...); err != nil {
		return nil, err
	}
	err = c.lab.Eventually(ctx, func(ctx context.Context) error {
		if err := c.Workload.Get(ctx, client.ObjectKeyFromObject(deployment), deployment); err != nil {
			return errors.Wrapf(err, "reading %s", describe(deployment))
		}
		if ready := deployment.Status.ReadyReplicas; ready != webReplicas {
			return errors.Errorf("%s has %d of %d replicas ready", describe(deployment), ready, webReplicas)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return web, c.awaitAnswers(ctx, web.requests)
}

// StartProbe starts a client that asks each worker in turn, over a new connection. It waits two seconds for an
// answer, and never retries.
func (w *Web) StartProbe(ctx context.Context) *probe.Probe { return probe.Start(ctx, w.requests...) }

func (c *Cluster) webOnWorkers(ctx context.Context) (*Web, error) {
	nodes := &corev1.NodeList{}
	if err := c.Workload.List(ctx, nodes); err != nil {
		return nil, errors.Wrapf(err, "listing the Nodes of Cluster %s", c.Key(""))
	}
	web := &Web{}
	via := &http.Client{Timeout: webTimeout, Transport: &http.Transport{DisableKeepAlives: true}}
	for _, node := range nodes.Items {
		if _, controlPlane := node.Labels[controlPlaneRole]; controlPlane {
			continue
		}
		url := "http://" + net.JoinHostPort(internalIP(&node), strconv.Itoa(webNodePort))
		web.requests = append(web.requests, probe.Request{Kind: "request to " + node.Name, Send: func(ctx context.Context) error {
			return probe.Do(ctx, via, http.MethodGet, url, http.Header{}, "")
		}})
	}
	if len(web.requests) == 0 || c.lab.inventory.Nodes == nil {
		return nil, errors.Errorf("Cluster %s has no real worker to run an application on", c.Key(""))
	}
	return web, nil
}

func internalIP(node *corev1.Node) string {
	for _, address := range node.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			return address.Address
		}
	}
	return ""
}

func webPod(selector *metav1.LabelSelector) corev1.PodTemplateSpec {
	workers := &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: controlPlaneRole, Operator: corev1.NodeSelectorOpDoesNotExist}},
	}}}
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: selector.MatchLabels},
		Spec: corev1.PodSpec{
			// The spread counts every node that the affinity admits, tainted or not.
			Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: workers}},
			TopologySpreadConstraints: []corev1.TopologySpreadConstraint{
				{TopologyKey: corev1.LabelHostname, MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: selector},
			},
			AutomountServiceAccountToken: new(false),
			Containers: []corev1.Container{{
				Name:  "web",
				Image: artifacts.WebImage,
				ReadinessProbe: &corev1.Probe{
					ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Port: intstr.FromInt32(artifacts.WebPort)}},
					PeriodSeconds: 1,
				},
			}},
		},
	}
}
