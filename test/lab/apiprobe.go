package lab

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/pkg/errors"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/probe"
)

const (
	// APIProbeName names the API probe's ServiceAccount, Role and RoleBinding, in the namespace default.
	APIProbeName = "api-probe"

	apiProbeTimeout = 5 * time.Second
	// apiProbeObjects exceeds the writes that can be under way at once. Those to one object conflict, and the API server
	// starts each loser again, so that one slow moment would keep the probe jammed by its own requests.
	apiProbeObjects = 64
)

// StartAPIProbe starts a client of the cluster's endpoint, once each kind of its requests has succeeded. It reads and
// writes ConfigMaps, both over one HTTP/2 connection that it keeps and over a new connection for each request.
//
// A try has five seconds. One that fails is repeated once, at once, unless the answer was 401 or 403. There is no
// client-go beneath, which would add retries of its own. net/http only sends again what a server's GOAWAY says
// was not processed.
func (c *Cluster) StartAPIProbe(ctx context.Context) (*probe.Probe, error) {
	start, err := c.PrepareAPIProbe(ctx)
	if err != nil {
		return nil, err
	}
	return start()
}

// PrepareAPIProbe makes the probe's objects now, for a test that breaks an API server before it starts the probe.
// The Workload client keeps its connection, which may lead to that very server.
func (c *Cluster) PrepareAPIProbe(ctx context.Context) (start func() (*probe.Probe, error), _ error) {
	token, err := c.admitAPIProbe(ctx)
	return func() (*probe.Probe, error) { return c.startAPIProbe(ctx, token) }, err
}

func (c *Cluster) startAPIProbe(ctx context.Context, token string) (*probe.Probe, error) {
	configMaps := c.WorkloadConfig.Host + "/api/v1/namespaces/default/configmaps/"
	header := http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {string(types.MergePatchType)}}
	var (
		requests []probe.Request
		writes   atomic.Int64
	)
	for _, connection := range []string{"kept", "new"} {
		tlsConfig, err := rest.TLSConfigFor(rest.AnonymousClientConfig(c.WorkloadConfig))
		if err != nil {
			return nil, errors.Wrapf(err, "reading the CA of Cluster %s", c.Key(""))
		}
		kept := connection == "kept"
		via := &http.Client{
			Timeout:   apiProbeTimeout,
			Transport: &http.Transport{TLSClientConfig: tlsConfig, ForceAttemptHTTP2: kept, DisableKeepAlives: !kept, IdleConnTimeout: time.Minute},
		}
		// A get that names no resource version is read from etcd, and a patch is written there if it changes something.
		requests = append(requests,
			probe.Request{Kind: "read on a " + connection + " connection", Retry: true, Send: func(ctx context.Context) error {
				return probe.Do(ctx, via, http.MethodGet, configMaps+apiProbeObject(writes.Load()), header, "")
			}},
			probe.Request{Kind: "write on a " + connection + " connection", Retry: true, Send: func(ctx context.Context) error {
				n := writes.Add(1)
				return probe.Do(ctx, via, http.MethodPatch, configMaps+apiProbeObject(n), header, fmt.Sprintf(`{"data":{"at":"%d"}}`, time.Now().UnixNano()))
			}},
		)
	}
	if err := c.awaitAnswers(ctx, requests); err != nil {
		return nil, err
	}
	return probe.Start(ctx, requests...), nil
}

func apiProbeObject(n int64) string { return fmt.Sprintf("%s-%d", APIProbeName, n%apiProbeObjects) }

// admitAPIProbe returns a token whose rights come from RBAC alone. A member of system:masters would never see the
// 403 of an API server that has not read the roles yet.
func (c *Cluster) admitAPIProbe(ctx context.Context) (string, error) {
	meta := metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: APIProbeName}
	account := &corev1.ServiceAccount{ObjectMeta: meta}
	objects := []client.Object{
		&rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{corev1.GroupName}, Resources: []string{"configmaps"}, Verbs: []string{"get", "patch"}},
		}},
		&rbacv1.RoleBinding{
			ObjectMeta: meta,
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: meta.Name},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: meta.Namespace, Name: meta.Name}},
		},
		account,
	}
	for n := range int64(apiProbeObjects) {
		objects = append(objects, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: meta.Namespace, Name: apiProbeObject(n)}})
	}
	if err := c.ensureInWorkload(ctx, objects...); err != nil {
		return "", err
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * time.Hour / time.Second))}}
	err := c.Workload.SubResource("token").Create(ctx, account, request)
	return request.Status.Token, errors.Wrapf(err, "requesting a token for %s", describe(account))
}

func (c *Cluster) ensureInWorkload(ctx context.Context, objects ...client.Object) error {
	for _, object := range objects {
		if err := c.Workload.Create(ctx, object); client.IgnoreAlreadyExists(err) != nil {
			return errors.Wrapf(err, "creating %s in Cluster %s", describe(object), c.Key(""))
		}
	}
	return nil
}

func (c *Cluster) awaitAnswers(ctx context.Context, requests []probe.Request) error {
	return c.lab.Eventually(ctx, func(ctx context.Context) error {
		for _, request := range requests {
			if err := request.Send(ctx); err != nil {
				return errors.Wrapf(err, "probing Cluster %s with a %s", c.Key(""), request.Kind)
			}
		}
		return nil
	})
}
