package equivalence

import (
	"archive/tar"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/pkg/errors"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/yaml"
)

// addFiles adds the mode and the content of everything in a tar archive of a node's files.
func (o observation) addFiles(node string, archive io.Reader) error {
	files := tar.NewReader(archive)
	for {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return errors.Wrapf(err, "reading the files of %s", node)
		}
		part := node + " " + path.Join("/", header.Name)
		o.state[part+" mode"] = fmt.Sprintf("%s %d:%d", header.FileInfo().Mode(), header.Uid, header.Gid)
		if header.Typeflag == tar.TypeDir {
			continue
		}
		content, err := io.ReadAll(files)
		if err == nil {
			err = o.addFile(part, content)
		}
		if err != nil {
			return errors.Wrapf(err, "reading %s", part)
		}
	}
}

// addFile takes a file as it is, unless it holds certificates or keys.
func (o observation) addFile(part string, content []byte) (err error) {
	switch text := string(content); {
	case strings.HasPrefix(text, "-----BEGIN "):
		o.credentials[part] = text
		o.state[part], err = describePEM(content)
	case strings.Contains(text, "\nkind: Config\n"):
		err = o.addKubeconfig(part, content)
	default:
		o.state[part] = text
	}
	return err
}

// embedded matches a certificate or a key in a kubeconfig.
var embedded = regexp.MustCompile(`(?m)(-data:) \S+$`)

// addKubeconfig makes parts of their own of the certificates and keys in a kubeconfig.
func (o observation) addKubeconfig(part string, content []byte) error {
	var config clientcmdv1.Config
	if err := yaml.Unmarshal(content, &config); err != nil {
		return errors.WithStack(err)
	}
	o.state[part] = embedded.ReplaceAllString(string(content), "$1 <embedded>")
	inside := map[string][]byte{}
	for _, cluster := range config.Clusters {
		inside["authority of "+cluster.Name] = cluster.Cluster.CertificateAuthorityData
	}
	for _, user := range config.AuthInfos {
		inside["certificate of "+user.Name] = user.AuthInfo.ClientCertificateData
		inside["key of "+user.Name] = user.AuthInfo.ClientKeyData
	}
	for name, data := range inside {
		if len(data) == 0 {
			continue
		}
		if err := o.addFile(part+" "+name, data); err != nil {
			return errors.Wrap(err, name)
		}
	}
	return nil
}

// selfSignedAt is the time that a kubelet puts in the names of its serving certificate.
var selfSignedAt = regexp.MustCompile(`@\d{10}$`)

// describePEM leaves out the keys themselves, serial numbers, signatures and dates.
func describePEM(content []byte) (string, error) {
	var text strings.Builder
	for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
		fmt.Fprintln(&text, block.Type)
		if block.Type != "CERTIFICATE" {
			continue
		}
		c, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return "", errors.WithStack(err)
		}
		const day = 24 * time.Hour
		fmt.Fprintln(&text, "subject:", selfSignedAt.ReplaceAllString(c.Subject.String(), "@<time>"))
		fmt.Fprintln(&text, "issuer:", selfSignedAt.ReplaceAllString(c.Issuer.String(), "@<time>"))
		fmt.Fprintln(&text, "SANs:", c.DNSNames, c.IPAddresses, c.URIs, c.EmailAddresses)
		fmt.Fprintln(&text, "usages:", c.KeyUsage, c.ExtKeyUsage)
		fmt.Fprintln(&text, "authority:", c.IsCA)
		fmt.Fprintln(&text, "algorithms:", c.PublicKeyAlgorithm, c.SignatureAlgorithm)
		fmt.Fprintln(&text, "bytes of the public key:", len(c.RawSubjectPublicKeyInfo))
		fmt.Fprintln(&text, "days of validity:", int(c.NotAfter.Sub(c.NotBefore).Round(day)/day))
	}
	if text.Len() == 0 {
		return "", errors.New("it begins like PEM, but has no whole block")
	}
	return text.String(), nil
}
