package packages

import (
	"context"
	"strings"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
)

func debOwner(ctx context.Context, h host.Host, file string) (Package, bool) {
	out, err := host.Output(ctx, h, "dpkg-query", "--search", file)
	// The answer is "name[:arch][, name...]: file". More lines tell of a diversion, which keeps dpkg off the file.
	owners, ok := strings.CutSuffix(out, ": "+file)
	if err != nil || !ok || strings.Contains(owners, "\n") {
		return Package{}, false
	}
	name, _, _ := strings.Cut(owners, ",")

	out, err = host.Output(ctx, h, "dpkg-query", "--show", "--showformat=${db:Status-Want} ${Version}", name)
	selection, version, ok := strings.Cut(out, " ")
	return Package{Name: name, Version: version, Held: selection == "hold", HoldCommand: "apt-mark hold"}, ok && err == nil
}
