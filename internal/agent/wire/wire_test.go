package wire

import (
	"bytes"
	"testing"

	. "github.com/onsi/gomega"
)

func TestFloodIsSkippedInBoundedMemory(t *testing.T) {
	for name, noise := range map[string]string{"one line": "x", "many lines": "some noise\n"} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			var frames []string
			d := &Decoder{Frame: func(payload []byte) error {
				frames = append(frames, string(payload))
				return nil
			}}
			chunk := bytes.Repeat([]byte(noise), MaxBytes/len(noise))
			for range 64 {
				g.Expect(d.Write(chunk)).To(Equal(len(chunk)))
			}
			g.Expect(WriteFrame(d, []byte("answer"))).To(Succeed())
			g.Expect(frames).To(HaveExactElements("answer"))
			g.Expect(cap(d.line)).To(BeNumerically("<=", 2*MaxBytes))
		})
	}
}

func TestEndlessFrameIsRefusedBeforeItEnds(t *testing.T) {
	_, err := (&Decoder{}).Write(append([]byte(Marker), make([]byte, MaxBytes)...))
	NewWithT(t).Expect(err).To(MatchError(ContainSubstring("longer than")))
}
