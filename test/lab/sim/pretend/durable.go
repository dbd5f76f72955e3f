package pretend

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// platter is what a machine's disk holds for certain. The machine's directory plays the page cache: anybody may
// write to it by any means, and the platter learns of that only when something is synced.
//
// It promises no more than POSIX does. Syncing a file saves its content but not its name, and syncing a directory
// saves its names but nothing that they lead to.
type platter struct {
	dir string

	mu     sync.Mutex
	root   *inode
	inodes map[uint64]*inode
}

// inode is a file, directory or symbolic link as it was last synced.
type inode struct {
	mode     fs.FileMode
	modified time.Time
	// content is a link's target too.
	content []byte
	entries map[string]*inode
	// unsynced follows the content, in the tree that cached returns.
	unsynced []byte

	// pin keeps the real file system from giving the inode's number to another file.
	pin *os.File
}

// inMemory reports whether a real path is in one of the file systems that are not on the disk.
func (p *platter) inMemory(file string) bool {
	top, _, _ := strings.Cut(strings.TrimPrefix(file, p.dir+"/"), "/")
	return top == "proc" || top == "run"
}

func inodeNumber(info fs.FileInfo) uint64 {
	stat, _ := info.Sys().(*syscall.Stat_t)
	return stat.Ino
}

// find returns the inode that a real path leads to now. One that was never synced is empty.
func (p *platter) find(file string) (*inode, fs.FileInfo, error) {
	info, err := os.Lstat(file)
	if err != nil {
		return nil, nil, err
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		target, err := os.Readlink(file)
		return &inode{mode: info.Mode(), content: []byte(target)}, info, err
	}
	if known := p.inodes[inodeNumber(info)]; known != nil {
		return known, info, nil
	}
	node := &inode{mode: info.Mode(), modified: info.ModTime(), entries: map[string]*inode{}}
	if node.pin, err = os.Open(file); err != nil {
		return nil, nil, err
	}
	// Another process may have replaced the file meanwhile.
	if info, err = node.pin.Stat(); err != nil {
		_ = node.pin.Close()
		return nil, nil, err
	}
	p.inodes[inodeNumber(info)] = node
	return node, info, nil
}

// sync is fsync(2).
func (p *platter) sync(file string) error {
	info, err := os.Lstat(file)
	if err == nil && info.Mode()&fs.ModeSymlink != 0 {
		file, err = filepath.EvalSymlinks(file)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil || p.root == nil || p.inMemory(file) {
		return err
	}
	_, err = p.save(file, false)
	return err
}

// syncWithName saves a file and the names that lead to it, but none of their neighbours.
func (p *platter) syncWithName(file string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.root == nil {
		return nil
	}
	node, err := p.save(file, false)
	for ; err == nil && file != p.dir; file = filepath.Dir(file) {
		var parent *inode
		if parent, _, err = p.find(filepath.Dir(file)); err == nil {
			parent.entries[filepath.Base(file)], node = node, parent
		}
	}
	return err
}

// syncAll is sync(2). The platter keeps no record before the first.
func (p *platter) syncAll() (err error) {
	p.forget()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.root, err = p.save(p.dir, true)
	return err
}

func (p *platter) forget() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, node := range p.inodes {
		_ = node.pin.Close()
	}
	p.root, p.inodes = nil, map[uint64]*inode{}
}

func (p *platter) save(file string, recursively bool) (*inode, error) {
	node, info, err := p.find(file)
	if err != nil {
		return nil, err
	}
	node.mode, node.modified = info.Mode(), info.ModTime()
	switch {
	case info.Mode().IsRegular():
		node.content, err = os.ReadFile(file)
	case info.IsDir():
		node.entries, err = p.children(file, func(child string) (*inode, error) {
			if recursively {
				return p.save(child, true)
			}
			node, _, err := p.find(child)
			return node, err
		})
	}
	return node, err
}

func (p *platter) children(dir string, visit func(child string) (*inode, error)) (map[string]*inode, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	children := map[string]*inode{}
	for _, entry := range entries {
		child := filepath.Join(dir, entry.Name())
		if p.inMemory(child) {
			continue
		}
		// One that is gone has just been renamed or removed by another process.
		if node, err := visit(child); err == nil {
			children[entry.Name()] = node
		} else if !os.IsNotExist(err) {
			return nil, err
		}
	}
	return children, nil
}

// cached returns the tree as processes see it. The caller holds mu.
func (p *platter) cached() (*inode, error) {
	linked := map[uint64]*inode{}
	var visit func(file string) (*inode, error)
	visit = func(file string) (*inode, error) {
		info, err := os.Lstat(file)
		if err != nil {
			return nil, err
		}
		node, number := &inode{mode: info.Mode(), modified: info.ModTime()}, inodeNumber(info)
		switch {
		case info.IsDir():
			node.entries, err = p.children(file, visit)
		case !info.Mode().IsRegular():
			node, _, err = p.find(file)
		case linked[number] != nil:
			node = linked[number]
		default:
			linked[number] = node
			node.unsynced, err = os.ReadFile(file)
			if synced := p.inodes[number]; synced != nil && bytes.HasPrefix(node.unsynced, synced.content) {
				node.content, node.unsynced = synced.content, node.unsynced[len(synced.content):]
			}
		}
		return node, err
	}
	return visit(p.dir)
}

// after returns what a power cut leaves of a file's content.
func (n *inode) after(loss Loss) []byte {
	switch loss {
	case LoseNothing:
		return slices.Concat(n.content, n.unsynced)
	case TearUnsynced:
		return slices.Concat(n.content, n.unsynced[:len(n.unsynced)/2])
	default:
		return n.content
	}
}

// foresee tells what lose would do, for each Loss.
func (p *platter) foresee(visit func(loss Loss, name string, mode fs.FileMode, content []byte)) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	cached, err := p.cached()
	if err != nil {
		return err
	}
	var walk func(loss Loss, dir string, n *inode)
	walk = func(loss Loss, dir string, n *inode) {
		for _, name := range slices.Sorted(maps.Keys(n.entries)) {
			child := n.entries[name]
			visit(loss, dir+"/"+name, child.mode, child.after(loss))
			walk(loss, dir+"/"+name, child)
		}
	}
	for loss, root := range map[Loss]*inode{LoseUnsynced: p.root, LoseNothing: cached, EmptyUnsynced: cached, TearUnsynced: cached} {
		walk(loss, "", root)
	}
	return nil
}

// lose replaces the machine's directory by what a power cut leaves of it.
func (p *platter) lose(loss Loss) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	root := p.root
	if loss != LoseUnsynced {
		if root, err = p.cached(); err != nil {
			return err
		}
	}
	if _, err := p.children(p.dir, func(child string) (*inode, error) { return nil, os.RemoveAll(child) }); err != nil {
		return err
	}
	return root.restoreEntries(p.dir, loss, map[*inode]string{})
}

func (n *inode) restoreEntries(dir string, loss Loss, restored map[*inode]string) error {
	for name, child := range n.entries {
		if err := child.restore(filepath.Join(dir, name), loss, restored); err != nil {
			return err
		}
	}
	return nil
}

func (n *inode) restore(file string, loss Loss, restored map[*inode]string) (err error) {
	switch {
	case n.mode&fs.ModeSymlink != 0:
		return os.Symlink(string(n.content), file)
	case n.mode.IsDir():
		if err = os.Mkdir(file, 0o700); err == nil {
			err = n.restoreEntries(file, loss, restored)
		}
	case restored[n] != "":
		return os.Link(restored[n], file)
	default:
		restored[n], err = file, os.WriteFile(file, n.after(loss), 0o600)
	}
	if err == nil {
		err = os.Chmod(file, n.mode)
	}
	if err != nil {
		return err
	}
	return os.Chtimes(file, n.modified, n.modified)
}
