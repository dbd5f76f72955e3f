package offline

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/bundle"
)

const gzipMagic = "\x1f\x8b"

// readArchive reads a gzipped tar file, such as a support bundle, as it would the directory that is in it. Nothing is
// written, so no name can lead anywhere.
func (r *reader) readArchive(name string, packed io.Reader) error {
	// Packed bytes have a limit of their own, since any number of them may unpack to nothing.
	unpacked, err := gzip.NewReader(bufio.NewReader(&capped{from: packed, left: maxInput, err: errInputTooLarge}))
	if err != nil {
		return errors.Wrap(explainArchive(err), name)
	}
	r.input.from = unpacked
	for archive := tar.NewReader(&r.input); ; {
		entry, err := archive.Next()
		if errors.Is(err, io.EOF) {
			// Only its end shows whether the file is as it was written.
			_, err = io.Copy(io.Discard, &r.input)
			return errors.Wrap(explainArchive(err), name)
		}
		if err == nil {
			err = r.admit(nil)
		}
		if err != nil {
			return errors.Wrap(explainArchive(err), name)
		}
		if err := r.readEntry(fmt.Sprintf("%s: %+.300q", name, entry.Name), entry, explained{archive}); err != nil {
			return err
		}
	}
}

func (r *reader) readEntry(name string, entry *tar.Header, content io.Reader) error {
	if entry.Typeflag != tar.TypeReg || !isManifest(entry.Name) || isHidden(entry.Name) {
		return nil
	}
	// The holes of a sparse file take no bytes of the archive, and would escape its limit.
	if r.unpacked += min(entry.Size, maxInput+1); r.unpacked > maxInput {
		return errors.Wrap(errInputTooLarge, name)
	}
	return r.readText(name, content)
}

func isHidden(name string) bool {
	for part := range strings.SplitSeq(name, "/") {
		if part != "." && strings.HasPrefix(part, ".") {
			return true
		}
	}
	return false
}

func explainArchive(err error) error {
	if errors.Is(err, tar.ErrHeader) || errors.Is(err, gzip.ErrHeader) || errors.Is(err, gzip.ErrChecksum) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.Errorf("this is packed, and is no whole tar file (%v). Copy the bundle again, or unpack it", err)
	}
	return err
}

// explained keeps the end of a damaged archive from being taken for that of an entry's text.
type explained struct{ io.Reader }

func (e explained) Read(p []byte) (int, error) {
	n, err := e.Reader.Read(p)
	return n, explainArchive(err)
}

// addIndex notes the kinds that a bundle lacks, which a plan would otherwise take not to exist.
func (o *Objects) addIndex(text []byte) error {
	var index bundle.Index
	if err := json.Unmarshal(text, &index); err != nil {
		return errors.Wrap(err, "the bundle's index is not valid")
	}
	for _, gap := range index.Gaps {
		// No real bundle lacks more than each kind in two namespaces.
		if kindNamed(gap.Kind) != nil && len(o.unread) < 2*len(kinds) {
			o.unread = append(o.unread, fmt.Sprintf("any %s in namespace %.63s (which the bundle lacks)", gap.Kind, gap.Namespace))
		}
	}
	return nil
}
