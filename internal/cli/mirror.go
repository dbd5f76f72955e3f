package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli/console"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/mirror"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/offline"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

func (p *plugin) mirrorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mirror (CLUSTER | -f FILE | --from VERSION) --to VERSION --dir DIR",
		Short: "Download and verify what an upgrade needs, and list its images, for an air-gapped site",
		Long: `Download and verify what an upgrade needs, and list its images, for an air-gapped site.

The directory can then be served or copied as an UpgradePolicy's source. A second run fetches only what
is missing. The images are listed and not downloaded; on Linux, each version's kubeadm is run to name them.
A Cluster's objects also give its architectures, its image repository and its ReleaseCatalog.`,
		Example: `  PLUGIN mirror prod --to v1.34.3 --dir release
  PLUGIN mirror --from v1.31.4 --to v1.34 --arch amd64,arm64 --dir release -o json`,
		Args:              arguments(0, 1),
		ValidArgsFunction: p.completeArgument(clusterKind),
	}
	var (
		request request
		options mirror.Options
		flags   = cmd.Flags()
	)
	request.addPathFlags(cmd)
	files, output := filesFlag(cmd), outputFlag(cmd)
	from := flags.String("from", "", "The `VERSION` that the control plane runs, instead of a Cluster")
	flags.StringVar(&request.policy, "policy", "", "The `NAME` of the UpgradePolicy, instead of the one that selects the Cluster")
	flags.StringVar(&options.Directory, "dir", "", "The `DIR` to fill (required)")
	flags.StringVar(&options.Source, "source", policy.OfficialSource, "The `URL` to download from")
	flags.StringSliceVar(&options.Architectures, "arch", nil, "The `ARCHITECTURES`, amd64 or arm64; by default the Cluster's, or else amd64")
	flags.StringVar(&options.ImageRepository, "image-repository", "", "The `REPOSITORY` of the images; by default the Cluster's, or else kubeadm's")
	completeFlag(cmd, "arch", commaSeparated(cobra.FixedCompletions(mirror.Architectures(), cobra.ShellCompDirectiveNoFileComp)))
	completeFlag(cmd, "dir", cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs))

	cmd.RunE = p.run(func(ctx context.Context, args []string) error {
		spec, err := request.spec(optional(args))
		switch {
		case (*from == "") == (len(args)+len(*files) == 0):
			return badInputf("say where the path starts in one way: by a Cluster, by its saved objects with -f, or by --from")
		case options.Directory == "":
			return badInputf("--dir is required; give the directory to fill")
		case err != nil:
			return err
		}
		if err := options.Check(); err != nil {
			return badInput(err)
		}
		options.Progress = lineWriter{p.err}
		if *from == "" {
			err = p.fitMirror(ctx, &options, *files, spec)
		} else if *from, err = canonical("--from", *from); err == nil {
			options.Versions, err = mirrorPath(ctx, options, *from, spec.Version, spec.Via)
		}
		if err != nil {
			return err
		}
		result, err := mirror.Run(ctx, options)
		switch {
		case err != nil:
			return err
		case output.forPrograms():
			return output.write(p.out, result)
		default:
			p.printMirror(result, options.Directory)
			return nil
		}
	})
	return cmd
}

// fitMirror fills in what the flags leave open from a Cluster's objects. The versions are those of its plan, in which
// workers may have to catch up to the control plane's present one.
func (p *plugin) fitMirror(ctx context.Context, options *mirror.Options, files []string, spec inplacev1.ClusterUpgradeSpec) error {
	var namespace string
	objects, err := interruptibly(ctx, func() (objects *offline.Objects, err error) {
		objects, namespace, err = p.objects(ctx, files, spec.ClusterName)
		return objects, err
	})
	if len(files) > 0 && err != nil || errors.As(err, &offline.NoClusterError{}) {
		return badInput(err)
	} else if err != nil {
		return err
	}
	site, err := objects.Site(namespace, spec)
	if err != nil {
		return badInput(err)
	}
	if err := p.vetCatalog(site); err != nil {
		return err
	}
	options.Catalog, options.ImageRepository = site.Catalog, cmp.Or(options.ImageRepository, site.ImageRepository)
	options.CoreDNSRepository = site.CoreDNSRepository
	if len(options.Architectures) == 0 {
		options.Architectures = site.Architectures
	}

	spec.AllowDowngrade = true // The files are the same either way.
	planned, err := objects.Plan(namespace, spec, p.now())
	if err == nil && slices.ContainsFunc(planned.Status.Findings, func(f inplacev1.Finding) bool { return f.Check == "NoVersionList" }) {
		if spec, err = withStopsOfSource(ctx, *options, site.From, spec); err != nil {
			return err
		}
		planned, err = objects.Plan(namespace, spec, p.now())
	}
	if err != nil {
		return badInput(err)
	}
	// What blocks a plan that has hops, such as an unhealthy node, may be gone by the time the files are on site.
	if obstacles := where(planned.Status.Findings, blocks); len(planned.Status.Hops) == 0 && len(obstacles) > 0 {
		return errors.Errorf("there is no path: %s %s", obstacles[0].Object, obstacles[0].Message)
	}
	for _, hop := range append(planned.Status.Hops, inplacev1.Hop{To: planned.Status.Version}) {
		v, err := version.Parse(hop.To)
		if err != nil {
			return err
		}
		options.Versions = append(options.Versions, v)
	}
	return nil
}

// vetCatalog keeps pinned checksums from being passed over in silence, since kubeadm is run once it is downloaded.
func (p *plugin) vetCatalog(site offline.Site) error {
	for _, f := range site.Findings {
		if f.Blocks() {
			return errors.Errorf("nothing was downloaded, since it is not known which checksums are pinned: %s %s", f.Object, f.Message)
		}
		p.err.Say(console.Yellow, "%s %s", f.Object, f.Message)
	}
	if site.Catalog == nil {
		p.err.Say(console.Yellow, "No ReleaseCatalog that was read applies to the Cluster, so the files are checked only against the source's own checksums.")
	}
	return nil
}

func mirrorPath(ctx context.Context, options mirror.Options, from, to string, via []string) ([]version.Version, error) {
	stops, err := mirror.Path(ctx, options, from, to, via)
	if errors.Is(err, mirror.ErrVersionList) {
		return nil, err
	}
	return stops, badInput(err)
}

func withStopsOfSource(ctx context.Context, options mirror.Options, from version.Version, spec inplacev1.ClusterUpgradeSpec) (inplacev1.ClusterUpgradeSpec, error) {
	stops, err := mirrorPath(ctx, options, from.String(), spec.Version, spec.Via)
	if err != nil {
		return spec, err
	}
	last := len(stops) - 1
	spec.Version, spec.Via = stops[last].String(), nil
	for _, stop := range stops[:last] {
		spec.Via = append(spec.Via, stop.String())
	}
	return spec, nil
}

func (p *plugin) printMirror(result mirror.Result, directory string) {
	var versions, images []string
	rows := [][]string{{"FILE", "SIZE", "SHA256"}}
	for _, release := range result.Releases {
		versions, images = append(versions, release.Version), append(images, release.Images...)
		for _, file := range release.Files {
			rows = append(rows, []string{file.Path, fmt.Sprintf("%.1f MiB", float64(file.Size)/(1<<20)), file.SHA256})
		}
	}
	p.out.Print(console.Table(rows)...)
	p.out.Print(console.Line{}, console.Plain.Linef("IMAGE"))
	p.printLines(distinct(images))
	p.out.Printf("")
	p.out.Say(console.Green, "%s has the verified files of %s. Copy the images to the site's registry or nodes.", directory, strings.Join(versions, ", "))
	for _, release := range result.Releases {
		if release.Warning != "" {
			p.err.Say(console.Yellow, "%s", release.Warning)
		}
	}
}

// lineWriter passes on what is written a line at a time.
type lineWriter struct{ *console.Console }

func (w lineWriter) Write(line []byte) (int, error) {
	w.Printf("%s", strings.TrimSuffix(string(line), "\n"))
	return len(line), w.Err()
}
