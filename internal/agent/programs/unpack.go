package programs

import (
	"archive/tar"
	"compress/gzip"
	"io"
	"os"
	"path"
	"regexp"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// The largest release unpacks to some 20 files and 200 MiB.
const (
	maxUnpackedBytes = 1 << 30
	maxEntries       = 200
)

var fileNamePattern = regexp.MustCompile(`^[A-Za-z0-9][-._A-Za-z0-9]{0,99}$`)

// Unpack writes the executables of a release's download into a directory, and returns their checksums by name.
// They are not yet durable.
func Unpack(files host.Files, name job.ProgramName, download, dir string) (map[string]string, error) {
	content, err := files.OpenFile(download, os.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	checksums := map[string]string{}
	write := func(file string, content io.Reader) (err error) {
		checksums[file], err = host.WriteStream(files, path.Join(dir, file), 0o700, content)
		return err
	}
	switch name {
	case job.Runc:
		err = write(Main(name), content)
	case job.Containerd:
		err = eachExecutable(content, "bin", write)
	case job.Crictl, job.CNIPlugins:
		err = eachExecutable(content, ".", write)
	}
	if err == nil && checksums[Main(name)] == "" {
		err = errors.Errorf("it has no executable %s where the project's releases have it", Main(name))
	}
	return checksums, err
}

// eachExecutable passes over links and over all that is not directly in one directory of the archive, and hands on
// only a plain name. So no entry decides where it is written.
func eachExecutable(compressed io.Reader, dir string, visit func(name string, content io.Reader) error) error {
	plain, err := gzip.NewReader(compressed)
	if err != nil {
		return err
	}
	archive, total := tar.NewReader(plain), int64(0)
	for range maxEntries {
		entry, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if entry.Size > maxUnpackedBytes-total {
			return errors.New("it unpacks to more than the limit of 1 GiB")
		}
		total += entry.Size
		name := path.Base(entry.Name)
		if entry.Typeflag == tar.TypeReg && entry.Mode&0o100 != 0 && path.Dir(path.Clean(entry.Name)) == dir && fileNamePattern.MatchString(name) {
			if err := visit(name, archive); err != nil {
				return err
			}
		}
	}
	return errors.Errorf("it has %d entries or more", maxEntries)
}
