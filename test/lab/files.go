package lab

import (
	"context"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/process"
)

// WriteFile writes a file on a node's disk.
func (c *Cluster) WriteFile(ctx context.Context, nodeName, path, content string) error {
	cmd, err := c.Command(ctx, nodeName, "tee", path)
	if err != nil {
		return err
	}
	cmd.Stdin = strings.NewReader(content)
	_, err = process.Output(cmd)
	return errors.Wrapf(err, "on node %s", nodeName)
}

// ReadFile reads a file on a node's disk.
func (c *Cluster) ReadFile(ctx context.Context, nodeName, path string) (string, error) {
	return c.Exec(ctx, nodeName, "cat", path)
}
