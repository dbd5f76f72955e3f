package pretend

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
)

func TestPowerCutLosesOnlyWhatWasNotSynced(t *testing.T) {
	type files = map[string]string
	write := func(p *process, name, content string) error { return p.machine.WriteFile(name, []byte(content)) }
	for name, c := range map[string]struct {
		// act starts from /data/a, which holds "old!".
		act                 func(p *process) []error
		lost, emptied, torn files
	}{
		"a file that was overwritten": {
			func(p *process) []error { return []error{write(p, "/data/a", "new!")} },
			files{"a": "old!"}, files{"a": ""}, files{"a": "ne"},
		},
		"a file that has grown": {
			func(p *process) []error { return []error{write(p, "/data/a", "old!more")} },
			files{"a": "old!"}, files{"a": "old!"}, files{"a": "old!mo"},
		},
		"a new file that was synced without its directory": {
			func(p *process) []error { return []error{write(p, "/data/b", "new!"), p.Sync("/data/b")} },
			files{"a": "old!"}, files{"a": "old!", "b": "new!"}, files{"a": "old!", "b": "new!"},
		},
		"a file that was renamed without being synced": {
			func(p *process) []error {
				return []error{write(p, "/data/b", "new!"), p.Rename("/data/b", "/data/a"), p.Sync("/data")}
			},
			files{"a": ""}, files{"a": ""}, files{"a": "ne"},
		},
		"a removal": {
			func(p *process) []error { return []error{p.RemoveAll("/data/a")} },
			files{"a": "old!"}, files{}, files{},
		},
		"a new directory whose parent was not synced": {
			func(p *process) []error {
				return []error{p.MkdirAll("/data/d"), host.WriteFile(p, "/data/d/b", 0o600, []byte("new!"))}
			},
			files{"a": "old!"}, files{"a": "old!", "d/b": "new!"}, files{"a": "old!", "d/b": "new!"},
		},
		"a file that was replaced with care": {
			func(p *process) []error { return []error{host.WriteFile(p, "/data/a", 0o600, []byte("new!"))} },
			files{"a": "new!"}, files{"a": "new!"}, files{"a": "new!"},
		},
		"a durable write beside one that is not": {
			func(p *process) []error {
				return []error{write(p, "/data/b", "new!"), p.machine.writeDurably("/data/d/c", []byte("new!"))}
			},
			files{"a": "old!", "d/c": "new!"}, files{"a": "old!", "b": "", "d/c": "new!"}, files{"a": "old!", "b": "ne", "d/c": "new!"},
		},
	} {
		for loss, want := range map[Loss]files{LoseUnsynced: c.lost, EmptyUnsynced: c.emptied, TearUnsynced: c.torn} {
			t.Run(name+"/"+string(loss), func(t *testing.T) {
				g := NewWithT(t)
				m, err := Boot(Options{Dir: t.TempDir(), Name: "w1", Version: "v1.34.3", Cluster: &MemoryCluster{}, Speed: 1})
				g.Expect(err).NotTo(HaveOccurred())
				t.Cleanup(m.Close)
				g.Expect(m.WriteFile("/data/a", []byte("old!"))).To(Succeed())
				g.Expect(m.SyncDisk()).To(Succeed())
				g.Expect(c.act(m.newProcess(t.Context(), ""))).To(HaveEach(Succeed()))

				foreseen := files{}
				g.Expect(m.ForeseePowerCut(func(l Loss, name string, mode fs.FileMode, content []byte) {
					if name, ok := strings.CutPrefix(name, "/data/"); ok && l == loss && !mode.IsDir() {
						foreseen[name] = string(content)
					}
				})).To(Succeed())
				g.Expect(foreseen).To(Equal(want))

				g.Expect(m.PowerCut(loss)).To(Succeed())
				left, data := files{}, os.DirFS(m.Path("/data"))
				g.Expect(fs.WalkDir(data, ".", func(name string, entry fs.DirEntry, err error) error {
					if err != nil || entry.IsDir() {
						return err
					}
					content, err := fs.ReadFile(data, name)
					left[name] = string(content)
					return err
				})).To(Succeed())
				g.Expect(left).To(Equal(want))
				g.Expect(m.Installed()).To(And(HaveLen(3), HaveEach("v1.34.3")), "the first boot is durable")
			})
		}
	}
}
