package backup

import (
	"path"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
)

// EtcdData is etcd's data directory. Its cold copy lies inside it, so that going back takes a rename and no space.
type EtcdData struct {
	Files host.Files
	Dir   string
}

func (d EtcdData) live() string    { return path.Join(d.Dir, "member") }
func (d EtcdData) cold() string    { return path.Join(d.Dir, ".member.cold") }
func (d EtcdData) pending() string { return host.Beside(d.live()) }

// DatabaseBytes returns about how large a snapshot will be.
func (d EtcdData) DatabaseBytes() (int64, error) {
	return host.Size(d.Files, path.Join(d.live(), "snap"))
}

// Bytes returns how large a copy will be.
func (d EtcdData) Bytes() (int64, error) { return host.Size(d.Files, d.live()) }

// HasColdCopy reports whether there is a whole one.
func (d EtcdData) HasColdCopy() (bool, error) { return host.Exists(d.Files, d.cold()) }

// CopyCold copies the data, which no etcd may be using.
func (d EtcdData) CopyCold() error {
	if err := host.Remove(d.Files, d.pending()); err != nil {
		return err
	}
	if err := d.copyTree(d.live(), d.pending()); err != nil {
		_ = d.Files.RemoveAll(d.pending()) // It may be what has filled the disk.
		return errors.Wrapf(err, "failed to copy etcd's data in %s", d.Dir)
	}
	return host.Move(d.Files, d.pending(), d.cold())
}

func (d EtcdData) copyTree(from, to string) error {
	entries, err := d.Files.ReadDir(from)
	if err != nil {
		return err
	}
	if err := d.Files.MkdirAll(to); err != nil {
		return err
	}
	if err := d.Files.CopyAttributes(from, to); err != nil {
		return err
	}
	for _, entry := range entries {
		source, target := path.Join(from, entry.Name()), path.Join(to, entry.Name())
		switch {
		case entry.IsDir():
			err = d.copyTree(source, target)
		case strings.HasSuffix(source, ".tmp"): // Space that etcd sets aside for its next log file.
		default:
			if _, err = host.Copy(d.Files, source, target); err == nil {
				err = d.Files.Sync(target)
			}
		}
		if err != nil {
			return err
		}
	}
	return d.Files.Sync(to)
}

// RestoreCold replaces the data, which no etcd may be using, with the cold copy.
func (d EtcdData) RestoreCold() error {
	if err := host.Remove(d.Files, d.live()); err != nil {
		return err
	}
	return host.Move(d.Files, d.cold(), d.live())
}

// DropCold removes the cold copy, in such a way that a crash leaves no part that passes for the whole.
func (d EtcdData) DropCold() error {
	if err := host.Remove(d.Files, d.pending()); err != nil {
		return err
	}
	if has, err := d.HasColdCopy(); !has {
		return err
	}
	if err := host.Move(d.Files, d.cold(), d.pending()); err != nil {
		return err
	}
	return host.Remove(d.Files, d.pending())
}
