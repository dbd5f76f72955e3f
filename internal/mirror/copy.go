package mirror

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/source/web"
)

const checksumSuffix = ".sha256"

// copy brings one binary and its checksum into the directory. Only a file that matches gets the binary's name.
func (s *source) copy(ctx context.Context, name, pin, directory string) (File, error) {
	want, authority := pin, "the catalog"
	if pin == "" {
		text, err := s.text(ctx, name+checksumSuffix)
		if errors.Is(err, errNotFound) {
			return File{}, errors.Errorf("%v. Check the version and the source, or pin the checksums in a ReleaseCatalog", err)
		} else if err != nil {
			return File{}, err
		}
		if want, authority = web.ChecksumIn(text), "its "+checksumSuffix; want == "" {
			return File{}, errors.Errorf("%s does not hold a SHA-256 checksum. Check the source", s.describe(name+checksumSuffix))
		}
	}

	target := filepath.Join(directory, filepath.FromSlash(name))
	file := File{Path: name, SHA256: want}
	have, size, err := checksumOf(target)
	switch {
	case have == want:
		file.Size = size
		s.report("Verified %s", name)
		return file, writeFile(target+checksumSuffix, want)
	case err == nil:
		// A file that an earlier run has verified stays until there is a better one, since nodes may be using it.
		if recorded, _ := os.ReadFile(target + checksumSuffix); web.ChecksumIn(string(recorded)) != have {
			err = os.Remove(target)
		}
	case errors.Is(err, fs.ErrNotExist):
		err = os.MkdirAll(filepath.Dir(target), 0o755) //nolint:gosec // A web server has to read it.
	}
	if err != nil {
		return File{}, errors.WithStack(err)
	}

	s.report("Downloading %s", name)
	partial := beside(target)
	err = s.retry(ctx, name, func() error {
		if err := s.download(ctx, name, partial); err != nil {
			return err
		}
		if have, file.Size, err = checksumOf(partial); err != nil || have == want {
			return err
		}
		// It may have been damaged on the way, or in the part that was already there.
		return cmp.Or(os.Remove(partial), web.Transient(errors.Errorf("it has the checksum %s, but %s says %s", have, authority, want), 0))
	})
	if err != nil {
		return File{}, err
	}
	if err := cmp.Or(os.Chmod(partial, 0o755), writeFile(target+checksumSuffix, want)); err != nil { //nolint:gosec // It is a program.
		return File{}, errors.WithStack(err)
	}
	return file, errors.WithStack(os.Rename(partial, target))
}

// download completes the file, from where an earlier attempt has left it if the server can do that.
func (s *source) download(ctx context.Context, name, file string) error {
	var offset int64
	if info, err := os.Stat(file); err == nil {
		offset = info.Size()
	}
	return s.get(ctx, name, offset, func(response *http.Response, body io.Reader) error {
		flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
		switch response.StatusCode {
		case http.StatusRequestedRangeNotSatisfiable:
			return nil // It is whole, or its checksum will tell.
		case http.StatusOK:
			flags, offset = os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0
		}
		tooLarge := errors.Errorf("it is larger than the limit of %g GiB", float64(s.maxBytes)/(1<<30))
		if response.ContentLength > s.maxBytes-offset {
			return tooLarge
		}
		out, err := os.OpenFile(file, flags, 0o600)
		if err != nil {
			return errors.WithStack(err)
		}
		n, err := io.Copy(out, io.LimitReader(body, s.maxBytes-offset+1))
		if err = cmp.Or(err, out.Sync(), out.Close()); offset+n > s.maxBytes {
			return cmp.Or(os.Remove(file), tooLarge)
		}
		return err
	})
}

// beside returns the name under which a file is prepared, in the same directory so that renaming it is atomic.
func beside(file string) string {
	return filepath.Join(filepath.Dir(file), "."+filepath.Base(file)+".partial")
}

func writeFile(file, text string) error {
	if present, err := os.ReadFile(file); err == nil && string(present) == text {
		return nil
	}
	if err := os.WriteFile(beside(file), []byte(text), 0o644); err != nil { //nolint:gosec // A web server has to read it.
		return errors.WithStack(err)
	}
	return errors.WithStack(os.Rename(beside(file), file))
}

func checksumOf(name string) (sum string, size int64, _ error) {
	file, err := os.Open(name)
	if err != nil {
		return "", 0, errors.WithStack(err)
	}
	defer file.Close()
	hash := sha256.New()
	if size, err = io.Copy(hash, file); err != nil {
		return "", 0, errors.WithStack(err)
	}
	return hex.EncodeToString(hash.Sum(nil)), size, nil
}
