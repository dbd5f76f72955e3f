package steps

import (
	"bytes"
	"slices"
	"strings"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/store"
)

const (
	maxOutputLineBytes = 4 << 10
	maxComplaintLines  = 8
)

// kubeadmOutput logs kubeadm's output line by line, and keeps the end of it to explain a failure.
type kubeadmOutput struct {
	log  *store.Log
	line []byte
	last []string
}

func (o *kubeadmOutput) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		o.line = append(o.line, piece[:min(len(piece), maxOutputLineBytes-len(o.line))]...)
		if bytes.HasSuffix(piece, []byte("\n")) {
			o.endLine()
		}
	}
	return len(p), nil
}

func (o *kubeadmOutput) endLine() {
	line := strings.TrimSpace(string(o.line))
	o.line = o.line[:0]
	if line == "" {
		return
	}
	o.log.Printf("%s", line)
	// These follow every error, and are advice for someone at a terminal.
	if !strings.HasPrefix(line, "To see the stack trace") && !strings.Contains(line, "If you know what you are doing") {
		o.last = append(o.last, line)
		o.last = o.last[max(0, len(o.last)-maxComplaintLines):]
	}
}

// complaint returns the output from kubeadm's first mention of an error on, or else its last line.
func (o *kubeadmOutput) complaint() string {
	if len(o.last) == 0 {
		return "it printed nothing"
	}
	start := slices.IndexFunc(o.last, func(line string) bool {
		return strings.HasPrefix(line, "error") || strings.Contains(line, "[ERROR ") || strings.Contains(line, "FATAL")
	})
	if start < 0 {
		start = len(o.last) - 1
	}
	return strings.Join(o.last[start:], " ")
}
