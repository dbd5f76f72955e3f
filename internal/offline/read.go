// Package offline plans an upgrade from Cluster API's objects alone, saved or fetched. It asks no node, no workload
// cluster and no source.
package offline

import (
	"bufio"
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxInput = 256 << 20

	// maxPiece bounds what is parsed at once. etcd stores no object over 1.5 MiB, and YAML is a few times as long.
	maxPiece = 8 << 20

	// headSize is how much of a file is looked at to tell its format.
	headSize = 256 << 10
)

var (
	errInputTooLarge = errors.Errorf("the input is larger than the limit of %d MiB. Save only the Cluster's own objects", maxInput>>20)
	errPieceTooLarge = errors.Errorf("this is larger than any Kubernetes object, at over %d MiB or %d values. Save a long list with -o yaml or -o json", maxPiece>>20, maxValues)
)

// Read reads objects as YAML or JSON. A path is a file, a directory, a gzipped tar file such as a support bundle, or "-" for stdin.
func Read(paths []string, stdin io.Reader) (*Objects, error) {
	files, err := findFiles(paths)
	if err != nil {
		return nil, err
	}
	r := newReader()
	for _, path := range files {
		if path == "-" {
			err = r.read("standard input", stdin)
		} else {
			err = r.readFile(path)
		}
		if err != nil {
			return nil, err
		}
	}
	return r.objects, nil
}

// findFiles puts each directory's manifests in its place, and refuses what is too large before any of it is read.
func findFiles(paths []string) (files []string, _ error) {
	var size int64
	for _, path := range paths {
		found := []string{path}
		if info, err := os.Stat(path); path != "-" && err == nil && info.IsDir() {
			if found, err = manifestsIn(path); err != nil {
				return nil, err
			}
		}
		for _, file := range found {
			if info, err := os.Stat(file); file != "-" && err == nil {
				if size += info.Size(); size > maxInput {
					return nil, errors.Wrap(errInputTooLarge, file)
				}
			}
		}
		files = append(files, found...)
	}
	return files, nil
}

func manifestsIn(directory string) (files []string, _ error) {
	err := fs.WalkDir(os.DirFS(directory), ".", func(name string, entry fs.DirEntry, err error) error {
		switch hidden := name != "." && err == nil && strings.HasPrefix(entry.Name(), "."); {
		case hidden && entry.IsDir():
			return fs.SkipDir
		case err != nil || hidden || !isManifest(name):
			return err
		}
		// Opening a named pipe would wait for ever. A broken link is left for the opening to report.
		path := filepath.Join(directory, name)
		if info, err := os.Stat(path); err != nil || info.Mode().IsRegular() {
			files = append(files, path)
		}
		return nil
	})
	if err == nil && len(files) == 0 {
		err = errors.New("the directory has no .yaml, .yml or .json file")
	}
	return files, errors.Wrap(err, directory)
}

func isManifest(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}

// reader reads one file after another, within limits that hold for all together.
type reader struct {
	objects *Objects
	input   capped
	text    *bufio.Reader

	// name is that of the present file.
	name string
	// pieces and values count what has been parsed.
	pieces, values int
	// unpacked is the size of the manifests in archives.
	unpacked int64
}

func newReader() *reader {
	return &reader{objects: newObjects(), input: capped{left: maxInput, err: errInputTooLarge}, text: bufio.NewReaderSize(nil, headSize)}
}

func (r *reader) readFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return errors.WithStack(err)
	}
	defer file.Close()
	return r.read(path, file)
}

func (r *reader) read(name string, from io.Reader) error {
	// Standard input may be a file, whose size is known.
	if file, isFile := from.(fs.File); isFile {
		if info, err := file.Stat(); err == nil && info.Size() > r.input.left {
			return errors.Wrap(errInputTooLarge, name)
		}
	}
	buffered := bufio.NewReader(from)
	if magic, err := buffered.Peek(len(gzipMagic)); string(magic) == gzipMagic {
		return r.readArchive(name, buffered)
	} else if err != nil && !errors.Is(err, io.EOF) {
		return errors.Wrap(err, name)
	}
	r.input.from = buffered
	return r.readText(name, &r.input)
}

func (r *reader) readText(name string, from io.Reader) error {
	r.name = name
	r.text.Reset(transform.NewReader(from, unicode.BOMOverride(unicode.UTF8.NewDecoder())))

	head, err := r.text.Peek(headSize)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
	case bytes.IndexByte(head, 0) >= 0:
		err = errors.New("this is not text in UTF-8, or in UTF-16 with a byte order mark. Unpack it, or save it as UTF-8")
	case beginsAsJSON(head):
		err = r.readJSON()
	default:
		err = r.readYAML()
	}
	return errors.Wrap(err, name)
}

// capped fails once more than left bytes have been read.
type capped struct {
	from io.Reader
	left int64
	err  error
}

func (c *capped) Read(p []byte) (int, error) {
	if c.left < 0 {
		return 0, c.err
	}
	n, err := c.from.Read(p[:min(int64(len(p)), c.left+1)])
	if c.left -= int64(n); c.left < 0 {
		return n, c.err
	}
	return n, err
}
