package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/offline"
)

func filesFlag(cmd *cobra.Command) *[]string {
	return cmd.Flags().StringArrayP("filename", "f", nil, "A `FILE` or directory of saved objects, a support bundle, or - for standard input; can be repeated")
}

func (p *plugin) objects(ctx context.Context, files []string, cluster string) (_ *offline.Objects, namespace string, _ error) {
	if len(files) > 0 {
		objects, err := offline.Read(files, p.in)
		return objects, p.overrides.Context.Namespace, err
	}
	m, err := p.connect()
	if err != nil {
		return nil, "", err
	}
	objects, err := offline.Fetch(ctx, m.discovering, m.namespace, cluster)
	return objects, m.namespace, err
}
