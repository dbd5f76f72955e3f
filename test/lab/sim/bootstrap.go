package sim

import (
	"encoding/base64"

	"github.com/pkg/errors"
	"sigs.k8s.io/yaml"
)

// initConfigFile is where the bootstrap provider puts kubeadm's configuration for a cluster's first node.
const initConfigFile = "/run/kubeadm/kubeadm.yaml"

// bootstrapFiles returns the files that a cloud-config writes.
func bootstrapFiles(cloudConfig []byte) (map[string][]byte, error) {
	var config struct {
		Files []struct{ Path, Encoding, Content string } `json:"write_files"`
	}
	if err := yaml.Unmarshal(cloudConfig, &config); err != nil {
		return nil, errors.Wrap(err, "failed to read the bootstrap data")
	}
	files := map[string][]byte{}
	for _, file := range config.Files {
		switch file.Encoding {
		case "":
			files[file.Path] = []byte(file.Content)
		case "base64":
			content, err := base64.StdEncoding.DecodeString(file.Content)
			if err != nil {
				return nil, errors.Wrapf(err, "failed to decode %s", file.Path)
			}
			files[file.Path] = content
		default:
			return nil, errors.Errorf("%s has the encoding %s, which simulated nodes do not read", file.Path, file.Encoding)
		}
	}
	return files, nil
}
