// Command report prints the tables of a benchmark's saved results, or draws their timeline.
package main

import (
	"flag"
	"fmt"
	"os"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/bench/report"
)

func main() {
	picture := flag.String("timeline", "", "write the picture to this SVG `file`, instead of printing the tables")
	flag.Parse()
	if err := run(flag.Args(), *picture); err != nil {
		fmt.Fprintln(os.Stderr, "report:", err)
		os.Exit(1)
	}
}

func run(files []string, picture string) error {
	if len(files) != 1 {
		return errors.New("name one results.json, as `make bench` writes it")
	}
	results, err := report.Read(files[0])
	if err != nil {
		return err
	}
	if picture != "" {
		return errors.WithStack(os.WriteFile(picture, []byte(results.Timeline()), 0o644))
	}
	for _, run := range results.Runs {
		if run.Failure == "" {
			fmt.Println(run.Profile())
		}
	}
	fmt.Print(results.Summary())
	return nil
}
