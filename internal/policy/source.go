package policy

import (
	"cmp"
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// OfficialSource is where binaries come from by default.
const OfficialSource = "https://dl.k8s.io/release"

func (p *Policy) source(ctx context.Context, keys *keyring) (job.Source, error) {
	spec := p.object.Spec.Source
	if spec.Directory != "" {
		return job.Source{Directory: spec.Directory}, nil
	}
	from := job.Source{URL: strings.TrimRight(cmp.Or(spec.URL, OfficialSource), "/"), CABundle: spec.CABundle, ProxyURL: spec.ProxyURL}
	if err := checkCABundle(p.object); err != nil {
		return from, err
	}
	if spec.SecretName == "" {
		return from, nil
	}

	const username, token, proxyUsername, proxyPassword = corev1.BasicAuthUsernameKey, "token", "proxy-username", "proxy-password"
	secret, err := keys.read(ctx, spec.SecretName, "spec.source.secretName")
	if err != nil {
		return from, err
	}
	from.Credentials = job.Credentials{
		Username: secret.line(username), Password: secret.line(passwordKey), Token: secret.line(token),
		ProxyUsername: secret.line(proxyUsername), ProxyPassword: secret.line(proxyPassword),
	}
	switch has := from.Credentials; {
	case has.Username == "" && has.Token == "" && has.ProxyUsername == "":
		return from, secret.invalid("has none of %s, %s and %s. Add what the source needs.", username, token, proxyUsername)
	case has.Username != "" && has.Token != "":
		return from, secret.invalid("has both %s and %s. Remove one.", username, token)
	default:
		return from, secret.checkLines(username, passwordKey, token, proxyUsername, proxyPassword)
	}
}
