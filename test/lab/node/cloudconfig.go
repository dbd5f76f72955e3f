package node

import (
	"cmp"
	"context"
	"encoding/base64"
	"strings"

	"github.com/pkg/errors"
	"sigs.k8s.io/yaml"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/process"
)

const (
	// sentinelPath is how Cluster API's bootstrap data reports success: its commands go on after a failure.
	sentinelPath = "/run/cluster-api/bootstrap-success.complete"
)

// cloudConfig is the part of cloud-init's format that the lab honours.
type cloudConfig struct {
	BootCommands []string    `json:"bootcmd"`
	WriteFiles   []writeFile `json:"write_files"`
	RunCommands  []string    `json:"runcmd"`
}

type writeFile struct {
	Path        string `json:"path"`
	Owner       string `json:"owner"`
	Permissions string `json:"permissions"`
	Encoding    string `json:"encoding"`
	Append      bool   `json:"append"`
	Content     string `json:"content"`
}

// parseCloudConfig refuses what the lab does not honour, so that no test relies on it unawares.
func parseCloudConfig(data []byte) (*cloudConfig, error) {
	config := &cloudConfig{}
	if err := yaml.UnmarshalStrict(data, config); err != nil {
		return nil, errors.Wrap(err, "reading the bootstrap data, of which the lab supports bootcmd, write_files and runcmd")
	}
	for i, file := range config.WriteFiles {
		switch file.Encoding {
		case "":
		case "base64":
			content, err := base64.StdEncoding.DecodeString(file.Content)
			if err != nil {
				return nil, errors.Wrapf(err, "decoding %s", file.Path)
			}
			config.WriteFiles[i].Content = string(content)
		default:
			return nil, errors.Errorf("%s has the encoding %s; the lab supports only base64", file.Path, file.Encoding)
		}
	}
	return config, nil
}

func (c *cloudConfig) apply(ctx context.Context, h *host) error {
	if len(c.BootCommands) > 0 {
		if err := runScript(ctx, h, "bootcmd", c.BootCommands); err != nil {
			return err
		}
	}
	for _, file := range c.WriteFiles {
		if err := file.write(ctx, h); err != nil {
			return errors.Wrapf(err, "writing %s", file.Path)
		}
	}
	return runScript(ctx, h, "runcmd", append(c.RunCommands, "test -f "+sentinelPath))
}

func (f writeFile) write(ctx context.Context, h *host) error {
	redirect := ">"
	if f.Append {
		redirect = ">>"
	}
	script := `mkdir -p "$(dirname "$1")" && cat ` + redirect + ` "$1" && chown "$2" "$1" && chmod "$3" "$1"`
	return h.run(ctx, f.Content, "sh", "-c", script, "sh", f.Path, cmp.Or(f.Owner, "root:root"), cmp.Or(f.Permissions, "0644"))
}

// runScript runs commands in a unit, as cloud-init would, so that they are in the node's cgroups and its journal.
func runScript(ctx context.Context, h *host, name string, commands []string) error {
	script := writeFile{Path: "/var/lib/cloud/" + name, Permissions: "0700", Content: strings.Join(commands, "\n") + "\n"}
	if err := script.write(ctx, h); err != nil {
		return err
	}
	unit := "cloud-" + name
	failure := h.run(ctx, "", "systemd-run", "--quiet", "--wait", "--unit="+unit, "sh", script.Path)
	if failure == nil {
		return nil
	}
	journal, err := h.command(context.WithoutCancel(ctx), "journalctl", "--unit="+unit, "--output=cat")
	if err != nil {
		return failure
	}
	output, _ := journal.Output() // Without it there is still the failure to report.
	return errors.Errorf("the bootstrap data's %s failed; the end of %s:\n%s", name, h.logPath("journal"), process.Tail(output))
}
