package kubelet

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/systemd"
)

func TestEvictionThresholds(t *testing.T) {
	const memory = "evictionHard: {memory.available: 1Gi}\n"
	for name, c := range map[string]struct {
		flags, config string
		node, images  int64
	}{
		"the defaults":             {node: 100, images: 150},
		"one key drops the others": {config: memory},
		"unless they are merged":   {config: memory + "mergeDefaultEvictionSettings: true", node: 100, images: 150},
		"a quantity and a share":   {config: "evictionHard: {nodefs.available: 2Ki, imagefs.available: 7.5%}", node: 2048, images: 75},
		"switched off":             {config: "evictionHard: {nodefs.available: 0%, imagefs.available: 100%}"},
		"a flag replaces the file": {flags: "--eviction-hard nodefs.available<1%", config: "evictionHard: {imagefs.available: 5%}", node: 10},
	} {
		t.Run(name, func(t *testing.T) {
			s := Settings{Config: []byte(c.config)}
			for word := range strings.FieldsSeq(c.flags) {
				s.Args = append(s.Args, systemd.Argument{Text: word})
			}
			NewWithT(t).Expect([]int64{s.EvictsBelow(NodeFS, 1000), s.EvictsBelow(ImageFS, 1000)}).To(Equal([]int64{c.node, c.images}))
		})
	}
}
